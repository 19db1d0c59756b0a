#include "common/faults.h"

#include "common/controls.h"
#include "common/support.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOREVER UINT64_MAX
#define UNKNOWN_ERROR 999 /* in CUPTI and NVML alike */

struct sim_fault {
    char *function;
    uint64_t nth;   /* 0 for every call */
    uint64_t value; /* the error, or the delay in milliseconds */
    _Atomic uint64_t calls;
    struct sim_fault *next;
};

/* Takes the next ":number" from `fields`, leaving `*number` alone if there is none. */
static bool take_number(char **fields, uint64_t *number)
{
    char *field = strsep(fields, ":");
    if (!field)
        return true;
    if (strcmp(field, "forever") == 0) {
        *number = FOREVER;
        return true;
    }
    char *end;
    *number = strtoull(field, &end, 10);
    return end != field && !*end;
}

static _Noreturn void reject(const char *library, const char *text, bool is_delay)
{
    char variable[32], form[64];
    (void)snprintf(variable, sizeof variable, "SIM_%s_%s", library, is_delay ? "DELAY" : "FAIL");
    for (char *letter = variable; *letter; letter++)
        *letter = (char)toupper(*letter);
    (void)snprintf(form, sizeof form, "%sFunction%s", library,
                   is_delay ? ":ms[:nth]" : "[:nth[:code]]");
    sim_reject_control(variable, text, form);
}

static struct sim_fault *parse(const char *library, const char *text, bool is_delay)
{
    struct sim_fault *list = NULL;
    char *items = text ? sim_copy_text(text) : NULL; /* the faults keep pointers into it */
    for (char *fields; (fields = strsep(&items, ","));) {
        struct sim_fault *fault = sim_alloc(sizeof *fault);
        fault->function = strsep(&fields, ":");
        fault->value = UNKNOWN_ERROR;
        fault->next = list;
        list = fault;
        uint64_t *first = is_delay ? &fault->value : &fault->nth;
        uint64_t *second = is_delay ? &fault->nth : &fault->value;
        if (strncmp(fault->function, library, strlen(library)) != 0 || (is_delay && !fields) ||
            !take_number(&fields, first) || !take_number(&fields, second) || fields)
            reject(library, text, is_delay);
    }
    return list;
}

struct sim_faults sim_faults_parse(const char *library, const char *fail, const char *delay)
{
    return (struct sim_faults){parse(library, fail, false), parse(library, delay, true)};
}

static bool strikes(struct sim_fault *fault, const char *function)
{
    if (strcmp(fault->function, function) != 0)
        return false;
    uint64_t call = atomic_fetch_add(&fault->calls, 1) + 1;
    return fault->nth == 0 || fault->nth == call;
}

int sim_faults_inject(const struct sim_faults *faults, const char *function)
{
    for (struct sim_fault *delay = faults->delays; delay; delay = delay->next) {
        if (!strikes(delay, function))
            continue;
        while (delay->value == FOREVER)
            pause();
        sim_sleep_until(sim_now() + delay->value * SIM_NS_PER_MS);
    }
    int result = 0;
    for (struct sim_fault *failure = faults->failures; failure; failure = failure->next)
        if (strikes(failure, function))
            result = (int)failure->value;
    return result;
}
