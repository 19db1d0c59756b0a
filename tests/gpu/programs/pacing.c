#include "pacing.h"

#include "gpu.h"

#include <err.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SYNC_EVERY_MS = 5,
};

static gpu_address stamp_memory;

void stamp_prepare(void)
{
    stamp_memory = gpu_allocate(STAMP_BYTES + MAX_STEPS);
}

void stamp_step(int step)
{
    gpu_clear(stamp_memory, STAMP_BYTES + step);
}

void pause_for_checker(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char byte;

    /* The profiler can detach only during a host sync, so keep offering it one. */
    while (poll(&input, 1, SYNC_EVERY_MS) <= 0)
        gpu_wait_for_device();
    if (read(STDIN_FILENO, &byte, 1) < 0)
        err(EXIT_FAILURE, "standard input");
}
