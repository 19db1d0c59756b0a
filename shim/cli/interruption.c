#include "cli/interruption.h"

#include "base/compiler.h"

#include <signal.h>
#include <stdio.h>

static const int deferred[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t caught;

static void note(int number)
{
    caught = number;
}

void sp_interruptions_defer(void)
{
    /* A second one ends the process at once. */
    struct sigaction action = {.sa_handler = note, .sa_flags = SA_RESTART | SA_RESETHAND};
    for (size_t i = 0; i < SP_COUNT(deferred); i++) {
        struct sigaction inherited;
        if (sigaction(deferred[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(deferred[i], &action, NULL);
    }
}

bool sp_was_interrupted(void)
{
    return caught != 0;
}

void sp_interruptions_obey(void)
{
    if (!caught)
        return;
    (void)fflush(stdout);
    (void)raise(caught);
}
