#include "process.h"

#include "text.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    POLL_MICROSECONDS = 10000,
};

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void words_add(struct words *words, const char *word)
{
    if ((size_t)words->count + 1 >= sizeof words->word / sizeof *words->word)
        errx(EXIT_FAILURE, "too many words before '%s'", word);
    words->word[words->count++] = text_format("%s", word);
}

static void write_quoted(FILE *file, const struct words *words)
{
    for (int i = 0; i < words->count; i++) {
        fputs(" \\\n    '", file);
        for (const char *letter = words->word[i]; *letter; letter++) {
            if (*letter == '\'')
                fputs("'\\'", file);
            fputc(*letter, file);
        }
        fputc('\'', file);
    }
}

static void save_command(const char *path, const struct words *command,
                         const struct words *environment)
{
    FILE *file = fopen(path, "w");
    if (!file)
        err(EXIT_FAILURE, "%s", path);
    fputs("env", file);
    write_quoted(file, environment);
    write_quoted(file, command);
    fputs(" </dev/null\n", file);
    if (fclose(file) != 0)
        err(EXIT_FAILURE, "%s", path);
}

static void redirect(int target, const char *path)
{
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (file < 0 || dup2(file, target) < 0)
        err(EXIT_FAILURE, "%s", path);
}

struct process process_start(const struct words *command, const struct words *environment,
                             const char *log_stem, double deadline)
{
    struct process process = {
        .status = PROCESS_RUNNING,
        .deadline = deadline,
        .stdout_path = text_format("%s.out", log_stem),
        .stderr_path = text_format("%s.err", log_stem),
    };
    int input[2];

    save_command(text_format("%s.sh", log_stem), command, environment);
    /* A socket rather than a pipe, because send() can refuse SIGPIPE. */
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input) != 0)
        err(EXIT_FAILURE, "socketpair");
    fflush(NULL);
    process.pid = fork();
    if (process.pid < 0)
        err(EXIT_FAILURE, "fork");
    if (process.pid == 0) {
        dup2(input[0], STDIN_FILENO);
        redirect(STDOUT_FILENO, process.stdout_path);
        redirect(STDERR_FILENO, process.stderr_path);
        for (int i = 0; i < environment->count; i++)
            putenv(environment->word[i]);
        execvp(command->word[0], command->word);
        fprintf(stderr, "cannot run %s: %s\n", command->word[0], strerror(errno));
        _exit(PROCESS_NOT_FOUND);
    }
    close(input[0]);
    process.input = input[1];
    return process;
}

bool process_poll(struct process *process)
{
    int status;

    if (process->status != PROCESS_RUNNING)
        return false;
    usleep(POLL_MICROSECONDS);
    if (waitpid(process->pid, &status, WNOHANG) == process->pid) {
        process->status =
            WIFEXITED(status) ? WEXITSTATUS(status) : PROCESS_SIGNALLED + WTERMSIG(status);
    } else if (seconds_now() > process->deadline) {
        /* Not waited for: a process that is stuck in the GPU driver may never die. */
        kill(process->pid, SIGKILL);
        process->status = PROCESS_TIMED_OUT;
    }
    return process->status == PROCESS_RUNNING;
}

void process_send_byte(struct process *process)
{
    send(process->input, "\n", 1, MSG_NOSIGNAL);
}

int process_finish(struct process *process)
{
    close(process->input);
    while (process_poll(process))
        continue;
    return process->status;
}

const char *process_describe_end(const struct process *process)
{
    /* The profiler reports at exit, after the job has said what went wrong. */
    const char *said = text_last_line_avoiding(process->stderr_path, "stepprof:");

    if (process->status == PROCESS_TIMED_OUT)
        return "ran out of time and was killed";
    if (process->status > PROCESS_SIGNALLED)
        return text_format("died of signal %d (%s)", process->status - PROCESS_SIGNALLED, said);
    return text_format("exited with status %d (%s)", process->status, said);
}
