#include "base/log.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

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

void sp_log_write_raw(const char *bytes, size_t count)
{
    /* No inherited or redirected stderr is close-on-exec: a host file has taken its number. */
    if (fcntl(STDERR_FILENO, F_GETFD) != 0)
        return;
    sigset_t sigpipe;
    sigset_t previous;
    sigset_t pending;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &previous);
    sigpending(&pending);

    ssize_t written = 0;
    for (size_t done = 0; done < count; done += (size_t)SP_MAX(written, 0)) {
        written = write(STDERR_FILENO, bytes + done, count - done);
        if (written == 0 || (written < 0 && errno != EINTR))
            break;
    }
    /* Take back the signal that our write raised, but not one that the host already had. */
    if (written < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
        sigtimedwait(&sigpipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void sp_log_write(enum sp_log_level level, const char *message)
{
    if (level > shown)
        return;
    /* One write, so that the lines of several ranks do not interleave. */
    struct sp_text lines = {0};
    while (*message) {
        size_t length = strcspn(message, "\n");
        sp_text_add(&lines, "stepprof: ");
        sp_text_bytes(&lines, message, length);
        sp_text_add(&lines, "\n");
        message += length + (message[length] == '\n');
    }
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

    void (*defer)(enum sp_log_level, const char *) = deferral;
    (defer ? defer : sp_log_write)(level, sp_text_string(&message));
    sp_text_free(&message);
    errno = saved_errno;
}
