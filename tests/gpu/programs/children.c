#include "children.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CHILD_EXIT_STATUS = 5,
    /* The checker kills only the parent, so a child that hangs must end itself. */
    CHILD_SECONDS = 5,
};

static void fork_and_reap(const char *name, void (*end)(int))
{
    int status;

    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        alarm(CHILD_SECONDS);
        end(CHILD_EXIT_STATUS);
    }
    if (child < 0 || waitpid(child, &status, 0) != child)
        err(EXIT_FAILURE, "the child that calls %s", name);
    if (WIFEXITED(status))
        printf("the child that calls %s gave status %d\n", name, WEXITSTATUS(status));
    else
        printf("the child that calls %s died of signal %d\n", name, WTERMSIG(status));
}

void children_fork_and_reap(void)
{
    fork_and_reap("exit", exit);
    fork_and_reap("_exit", _exit);
}
