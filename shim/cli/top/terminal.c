#include "cli/top/terminal.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* The other screen, no cursor, and no wrapping, in case the terminal finds a name wider. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[m\033[?7h\033[?25h\033[?1049l"
#define USUAL_WIDTH 80
#define USUAL_HEIGHT 24

static struct termios original, unbuffered;
static volatile sig_atomic_t is_taken, is_stale;

static bool write_all(const char *bytes, size_t count)
{
    while (count > 0) {
        ssize_t written = write(STDOUT_FILENO, bytes, count);
        if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return false;
        bytes += SP_MAX(written, 0);
        count -= (size_t)SP_MAX(written, 0);
    }
    return true;
}

/* In the background this stops the process, before it has drawn over the shell. */
static void enter(void)
{
    while (tcsetattr(STDOUT_FILENO, TCSANOW, &unbuffered) != 0 && errno == EINTR) {
    }
    if (!is_taken) {
        is_taken = true;
        write_all(ENTER, sizeof ENTER - 1);
    }
}

static void leave(void)
{
    if (is_taken)
        write_all(LEAVE, sizeof LEAVE - 1);
    is_taken = false;
    /* In the background, the modes are the shell's. */
    pid_t owner = tcgetpgrp(STDOUT_FILENO);
    if (owner < 0 || owner == getpgrp())
        tcsetattr(STDOUT_FILENO, TCSANOW, &original);
}

static void handle(int number, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler};
    sigaction(number, &action, NULL);
}

/* In the handler, not the loop, so that Ctrl-C also works while a file server is not answering. */
static void obey(int number)
{
    int saved_errno = errno;
    leave();
    handle(number, SIG_DFL);
    sigset_t own;
    sigset_t previous;
    sigemptyset(&own);
    sigaddset(&own, number);
    sigprocmask(SIG_UNBLOCK, &own, &previous);
    (void)raise(number);
    sigprocmask(SIG_SETMASK, &previous, NULL);
    handle(number, obey);
    is_stale = true;
    errno = saved_errno;
}

static void note_change(int number)
{
    (void)number;
    is_stale = true;
}

bool sp_terminal_is_usable(void)
{
    const char *name = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(name && strcmp(name, "dumb") == 0);
}

void sp_terminal_measure(struct sp_screen *screen)
{
    struct winsize size = {0};
    (void)ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    screen->width = size.ws_col ? size.ws_col : USUAL_WIDTH;
    screen->height = size.ws_row ? size.ws_row : USUAL_HEIGHT;
}

void sp_terminal_take(void)
{
    static const int obeyed[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP};
    /* Started in the background, it waits here: the modes are those of the shell's editor. */
    tcdrain(STDOUT_FILENO);
    tcgetattr(STDOUT_FILENO, &original);
    unbuffered = original;
    unbuffered.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    unbuffered.c_cc[VMIN] = 1;
    unbuffered.c_cc[VTIME] = 0;
    for (size_t i = 0; i < SP_COUNT(obeyed); i++) {
        struct sigaction inherited;
        if (sigaction(obeyed[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            handle(obeyed[i], obey);
    }
    handle(SIGWINCH, note_change);
    handle(SIGCONT, note_change);
    (void)atexit(leave);
    enter();
}

void sp_terminal_give_back(void)
{
    leave();
}

static const char *style_of(enum sp_tone tone)
{
    static const char *const styles[][2] = {
        [SP_TONE_PLAIN] = {"", ""},      [SP_TONE_STRONG] = {"1", "1"},
        [SP_TONE_BAR] = {"7", "7"},      [SP_TONE_WARNING] = {"1;33", "1"},
        [SP_TONE_ALARM] = {"1;31", "1"},
    };
    const char *no_colour = getenv("NO_COLOR");
    return styles[tone][no_colour && *no_colour];
}

bool sp_terminal_show(const struct sp_screen *screen)
{
    struct sp_text frame = {0};
    for (size_t i = 0; i < screen->height; i++) {
        struct sp_screen_line line = {0};
        if (i < screen->lines.count)
            line = screen->lines.items[i];
        size_t rest = screen->width - SP_MIN(screen->width, line.columns);
        bool is_bar = line.tone == SP_TONE_BAR;
        /* At the last column, erasing would take the last letter. */
        sp_text_format(&frame, "\033[%zuH\033[%sm%s%*s\033[m%s", i + 1, style_of(line.tone),
                       sp_text_string(&line.text), is_bar ? (int)rest : 0, "",
                       rest > 0 && !is_bar ? "\033[K" : "");
    }
    enter();
    /* A stop in the middle would leave the rest of the frame to land on the shell's screen. */
    sigset_t stop;
    sigset_t previous;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    sigprocmask(SIG_BLOCK, &stop, &previous);
    bool is_shown = !is_taken || write_all(sp_text_string(&frame), frame.length);
    sigprocmask(SIG_SETMASK, &previous, NULL);
    sp_text_free(&frame);
    return is_shown;
}

ssize_t sp_terminal_wait(uint64_t deadline, char *bytes, size_t room)
{
    struct pollfd keyboard = {.fd = isatty(STDIN_FILENO) ? STDIN_FILENO : -1, .events = POLLIN};
    uint64_t now = sp_now();
    uint64_t ns = deadline - SP_MIN(deadline, now);
    struct timespec timeout = {(time_t)(ns / SP_SECOND), (long)(ns % SP_SECOND)};
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &previous);
    int ready = is_stale ? 0 : ppoll(&keyboard, 1, &timeout, &previous);
    is_stale = false;
    sigprocmask(SIG_SETMASK, &previous, NULL);
    if (ready <= 0)
        return 0;
    ssize_t count = read(STDIN_FILENO, bytes, room);
    if (count < 0 && (errno == EINTR || errno == EAGAIN))
        return 0;
    return count > 0 ? count : -1;
}
