#include "base/log.h"

#include "base/clock.h"
#include "base/guest.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define STDERR_PATIENCE (2 * SP_SECOND)

static _Atomic enum sp_log_level shown = SP_LOG_INFO;
static void (*_Atomic deferral)(enum sp_log_level, const char *);

void sp_log_set_level(enum sp_log_level level)
{
    shown = level;
}

void sp_log_set_deferral(void (*defer)(enum sp_log_level level, const char *message))
{
    deferral = defer;
}

/* Once stderr has stalled, nothing waits for it again until it has moved. */
static bool await_stderr(void)
{
    static atomic_bool stalled;
    struct pollfd request = {.fd = STDERR_FILENO, .events = POLLOUT};
    uint64_t deadline = sp_now() + (stalled ? 0 : STDERR_PATIENCE);
    int ready;
    do {
        uint64_t now = sp_now();
        ready = poll(&request, 1, (int)((SP_MAX(deadline, now) - now) / SP_MS));
    } while (ready < 0 && errno == EINTR);
    stalled = ready == 0;
    return ready != 0;
}

/* Returns 0 or an errno value. A pipe with any room takes PIPE_BUF bytes without blocking. */
static int write_stderr(const char *bytes, size_t count)
{
    for (size_t done = 0; done < count && await_stderr();) {
        ssize_t written = write(STDERR_FILENO, bytes + done, SP_MIN(count - done, PIPE_BUF));
        if (written == 0 || (written < 0 && errno != EINTR))
            return written == 0 ? EIO : errno;
        done += (size_t)SP_MAX(written, 0);
    }
    return 0;
}

static void write_without_signals(const char *bytes, size_t count)
{
    sigset_t signals;
    sigset_t previous;
    sigset_t pending;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    sigaddset(&signals, SIGTTOU); /* blocked, it is never sent */
    pthread_sigmask(SIG_BLOCK, &signals, &previous);
    sigpending(&pending);

    int error = write_stderr(bytes, count);
    /* Take back the signal that our write raised, but not one that the host already had. */
    int raised = error == EPIPE ? SIGPIPE : SIGXFSZ;
    if ((error == EPIPE || error == EFBIG) && !sigismember(&pending, raised)) {
        sigemptyset(&signals);
        sigaddset(&signals, raised);
        sigtimedwait(&signals, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void sp_log_write_raw(const char *bytes, size_t count)
{
    struct sp_guest guest = sp_guest_enter();
    /* No inherited or redirected stderr is close-on-exec: a host file has taken its number. */
    if (fcntl(STDERR_FILENO, F_GETFD) == 0)
        write_without_signals(bytes, count);
    sp_guest_leave(&guest);
}

/* Into `text`, or if that is NULL straight to stderr. */
static void put_lines(struct sp_text *text, const char *message)
{
    static const char prefix[] = "stepprof: ";
    while (*message) {
        size_t length = strcspn(message, "\n");
        const char *parts[] = {prefix, message, "\n"};
        size_t lengths[] = {sizeof prefix - 1, length, 1};
        for (size_t i = 0; i < SP_COUNT(parts); i++) {
            if (text)
                sp_text_bytes(text, parts[i], lengths[i]);
            else
                sp_log_write_raw(parts[i], lengths[i]);
        }
        message += length + (message[length] == '\n');
    }
}

void sp_log_write(enum sp_log_level level, const char *message)
{
    if (level > shown)
        return;
    /* One write, so that the lines of several ranks do not interleave; with no memory, many. */
    struct sp_text lines = {0};
    put_lines(&lines, message);
    if (lines.failed)
        put_lines(NULL, message);
    else
        sp_log_write_raw(lines.data, lines.length);
    sp_text_free(&lines);
}

void sp_log(enum sp_log_level level, const char *format, ...)
{
    if (level == SP_LOG_DEBUG && shown != SP_LOG_DEBUG)
        return;
    int saved_errno = errno;
    struct sp_text message = {0};
    va_list arguments;
    va_start(arguments, format);
    sp_text_vformat(&message, format, arguments);
    va_end(arguments);
    /* With no memory, as much as fits on a small stack. */
    char beginning[400];
    if (message.failed) {
        va_start(arguments, format);
        (void)vsnprintf(beginning, sizeof beginning, format, arguments);
        va_end(arguments);
    }

    void (*defer)(enum sp_log_level, const char *) = deferral;
    (defer ? defer : sp_log_write)(level, message.failed ? beginning : sp_text_string(&message));
    sp_text_free(&message);
    errno = saved_errno;
}
