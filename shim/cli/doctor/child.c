#include "cli/doctor/child.h"

#include "base/clock.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL (5 * SP_MS)
/* A process that is stuck inside the kernel's driver does not die when it is killed. */
#define DEATH_WAIT (2 * SP_SECOND)
#define MOST_OUTPUT (1 << 20)
#define EXEC_FAILED 127

static _Noreturn void become(const sp_words *command, const sp_words *environment, int output)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    int nothing = open("/dev/null", O_RDONLY);
    if (nothing >= 0)
        dup2(nothing, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execve(command->items[0], (char *const *)command->items, (char *const *)environment->items);
    perror(command->items[0]);
    _exit(EXEC_FAILED);
}

static bool wait_for(pid_t child, uint64_t patience, int *status)
{
    for (uint64_t deadline = sp_now() + patience; sp_now() < deadline; sp_sleep(POLL)) {
        if (waitpid(child, status, WNOHANG) == child)
            return true;
    }
    return false;
}

static sp_words read_lines(int output)
{
    static char bytes[MOST_OUTPUT];
    ssize_t length = pread(output, bytes, sizeof bytes, 0);
    return sp_split(sp_format("%.*s", (int)SP_MAX(length, 0), bytes), "\n");
}

static const char *mishap_of(const struct sp_child *child, bool ended, int status, uint64_t seconds)
{
    const char *doing = sp_child_answer(child, "doing");
    const char *where = doing ? sp_format(" in %s", doing) : "";
    if (!ended)
        return sp_format("hung%s, and was killed after %" PRIu64 " s", where, seconds);
    if (WIFSIGNALED(status))
        return sp_format("crashed (%s)%s", strsignal(WTERMSIG(status)), where);
    if (WEXITSTATUS(status) == 0)
        return NULL;
    const char *remark = sp_child_remark(child, "");
    return sp_format("exited with status %d%s%s%s", WEXITSTATUS(status), where, remark ? ": " : "",
                     remark ? remark : "");
}

struct sp_child sp_child_run(const sp_words *command, const sp_variables *variables,
                             uint64_t timeout_seconds)
{
    struct sp_child child = {0};
    sp_words environment = sp_environment_with(variables);
    /* If our parent left it ignored, there would be no status to wait for. */
    (void)signal(SIGCHLD, SIG_DFL);
    (void)fflush(stdout);
    /* Not a pipe, which a grandchild could hold open. */
    int output = memfd_create("stepprof-probe", MFD_CLOEXEC);
    pid_t pid = output < 0 ? -1 : fork();
    if (pid == 0)
        become(command, &environment, output);
    if (pid < 0) {
        child.mishap = sp_format("could not be started (%s)", strerror(errno));
    } else {
        int status = 0;
        bool ended = wait_for(pid, timeout_seconds * SP_SECOND, &status);
        if (!ended && kill(pid, SIGKILL) == 0)
            wait_for(pid, DEATH_WAIT, &status);
        child.lines = read_lines(output);
        child.mishap = mishap_of(&child, ended, status, timeout_seconds);
    }
    if (output >= 0)
        close(output);
    return child;
}

sp_words sp_child_answers(const struct sp_child *child, const char *key)
{
    sp_words values = {0};
    const char *start = sp_format(SP_ANSWER_PREFIX "%s=", key);
    SP_VEC_EACH (line, &child->lines) {
        /* Someone else may have left a line unfinished. */
        const char *found = strstr(*line, start);
        if (found)
            sp_words_add(&values, found + strlen(start));
    }
    return values;
}

const char *sp_child_answer(const struct sp_child *child, const char *key)
{
    sp_words values = sp_child_answers(child, key);
    return values.count > 0 ? sp_shown(values.items[values.count - 1]) : NULL;
}

long sp_child_number(const struct sp_child *child, const char *key)
{
    const char *value = sp_child_answer(child, key);
    return value ? strtol(value, NULL, 10) : 0;
}

const char *sp_child_remark(const struct sp_child *child, const char *word)
{
    const char *last = NULL;
    SP_VEC_EACH (line, &child->lines) {
        if (strstr(*line, word) && !strstr(*line, SP_ANSWER_PREFIX))
            last = *line;
    }
    return last ? sp_shown(last) : NULL;
}

void sp_answer(const char *key, const char *format, ...)
{
    struct sp_text value = {0};
    va_list arguments;
    va_start(arguments, format);
    sp_text_vformat(&value, format, arguments);
    va_end(arguments);
    printf(SP_ANSWER_PREFIX "%s=%s\n", key, sp_keep(&value));
    (void)fflush(stdout);
}

void sp_answer_doing(const char *what)
{
    sp_answer("doing", "%s", what);
}
