/* A child process with a deadline, so that a hang costs one row and not the whole check. */
#ifndef PROCESS_H
#define PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

/* Statuses beside the exit codes. A signal gives 128 + its number, as in the shell. */
enum {
    PROCESS_RUNNING = -1,
    PROCESS_TIMED_OUT = -2,
    PROCESS_NOT_FOUND = 127,
    PROCESS_SIGNALLED = 128,
};

/* Arguments, or NAME=value settings. Zero is an empty list. */
struct words {
    char *word[24];
    int count;
};

struct process {
    pid_t pid;
    int input;
    int status;
    double deadline;
    const char *stdout_path, *stderr_path;
};

double seconds_now(void);
void words_add(struct words *words, const char *word);

/* Its output goes to LOG_STEM.out and .err, and the command that repeats it to LOG_STEM.sh. */
struct process process_start(const struct words *command, const struct words *environment,
                             const char *log_stem, double deadline);

/* Waits a moment, kills the process if it is past its deadline, and says if it still runs. */
bool process_poll(struct process *process);

void process_send_byte(struct process *process);

/* Closes its input, waits for its end and returns its status. */
int process_finish(struct process *process);

/* How it ended, with the last line that it wrote to stderr. */
const char *process_describe_end(const struct process *process);

#endif
