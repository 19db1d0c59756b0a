#include "common/support.h"

#include "common/controls.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The kernel rounds sleeps up by about 50 us, far more than most simulated work lasts. */
#define SPIN_NS (20 * SIM_NS_PER_US)

uint64_t sim_read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SIM_NS_PER_S + (uint64_t)time.tv_nsec;
}

uint64_t sim_now(void)
{
    return sim_read_clock(CLOCK_MONOTONIC);
}

struct timespec sim_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / SIM_NS_PER_S), (long)(ns % SIM_NS_PER_S)};
}

void sim_sleep_until(uint64_t time)
{
    struct timespec deadline = sim_timespec(time);
    for (uint64_t now = sim_now(); now < time; now = sim_now())
        if (time - now > SPIN_NS)
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
}

static void *checked(void *memory)
{
    if (!memory) {
        dprintf(STDERR_FILENO, "sim: out of memory\n");
        abort();
    }
    return memory;
}

void *sim_alloc(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

char *sim_copy_text(const char *text)
{
    return checked(strdup(text));
}

void *sim_grow(void *array, size_t count, size_t element_size)
{
    if (count & (count - 1)) /* capacity doubles at each power of two */
        return array;
    return checked(realloc(array, (count ? 2 * count : 1) * element_size));
}

static char *append_field(char *out, const char *text, char terminator)
{
    for (; *text; text++)
        *out++ = (char)(strchr("\t\n\r", *text) ? '?' : *text);
    *out++ = terminator;
    return out;
}

void sim_log(const char *event, const char *subject, const char *detail)
{
    const char *path = sim_controls()->log;
    if (!path)
        return;
    int saved_errno = errno;
    char *line = sim_alloc(strlen(event) + strlen(subject) + strlen(detail) + 3);
    char *end = append_field(line, event, '\t');
    end = append_field(end, subject, '\t');
    end = append_field(end, detail, '\n');

    /* Opened for each line: programs under test close and reuse descriptors on purpose. */
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (file < 0 || write(file, line, (size_t)(end - line)) != end - line)
        sim_reject_control("SIM_LOG", path, "a file that can be written");
    close(file);
    free(line);
    errno = saved_errno;
}
