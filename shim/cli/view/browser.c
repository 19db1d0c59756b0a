#include "cli/view/browser.h"

#include "base/clock.h"
#include "base/thread.h"
#include "cli/message.h"
#include "cli/paths.h"
#include "cli/words.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A browser that was not running yet does not return. One that cannot start says so sooner. */
#define TIME_TO_FAIL (3 * SP_SECOND)
#define POLL (10 * SP_MS)
#define DESKTOP_OPENER "xdg-open"

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

bool sp_has_display(void)
{
    return is_set("DISPLAY") || is_set("WAYLAND_DISPLAY");
}

/* By convention, an entry of BROWSER may have arguments, and %s stands for the page. */
static sp_words command_for(const char *entry, const char *path)
{
    sp_words words = sp_split(entry, sp_find_program(entry) ? "" : " \t");
    SP_VEC_EACH (word, &words)
        *word = sp_replaced(*word, "%s", path);
    if (!strstr(entry, "%s"))
        sp_words_add(&words, path);
    return words;
}

static _Noreturn void become(const char *program, const sp_words *command)
{
    setsid(); /* closing the terminal must not close the browser */
    int nothing = open("/dev/null", O_RDWR);
    for (int stream = STDIN_FILENO; nothing >= 0 && stream <= STDERR_FILENO; stream++)
        dup2(nothing, stream);
    execvp(program, (char *const *)command->items);
    _exit(EXIT_FAILURE);
}

static bool starts(const char *program, const sp_words *command)
{
    pid_t child = fork();
    if (child == 0)
        become(program, command);
    if (child < 0)
        return false;
    int status = 0;
    for (uint64_t deadline = sp_now() + TIME_TO_FAIL; sp_now() < deadline; sp_sleep(POLL)) {
        if (waitpid(child, &status, WNOHANG) == child)
            break;
    }
    return status == 0;
}

bool sp_browser_open(const char *path)
{
    sp_words entries = sp_split(getenv("BROWSER"), ":");
    sp_words_add(&entries, DESKTOP_OPENER);
    SP_VEC_EACH (entry, &entries) {
        sp_words command = command_for(*entry, path);
        const char *program = sp_find_program(command.items[0]);
        if (program && starts(program, &command))
            return true;
        sp_say("%s %s", sp_shown(*entry), program ? "could not open the page" : "was not found");
    }
    return false;
}
