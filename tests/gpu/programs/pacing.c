#include "pacing.h"

#include "gpu.h"

#include <err.h>
#include <poll.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SYNC_EVERY_MS = 5,
    DAWDLE_MS = 100,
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

static bool has_input_within(int milliseconds)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, milliseconds) > 0;
}

void dawdle_for_checker(void)
{
    (void)has_input_within(DAWDLE_MS);
}

static void await_input(void *unused)
{
    (void)unused;
    while (!has_input_within(-1))
        continue;
}

void hang_for_checker(void)
{
    gpu_call_host(await_input);
    gpu_wait_for_stream();
}

void pause_for_checker(void)
{
    char byte;

    /* The profiler can detach only during a host sync, so keep offering it one. */
    while (!has_input_within(SYNC_EVERY_MS))
        gpu_wait_for_device();
    if (read(STDIN_FILENO, &byte, 1) < 0)
        err(EXIT_FAILURE, "standard input");
}
