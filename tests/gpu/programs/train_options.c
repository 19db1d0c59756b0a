#include "train_options.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* X(id, name, value, help) */
#define OPTIONS(X)                                                                     \
    X(STEPS, "steps", "N", "train for N steps")                                        \
    X(EXIT_STATUS, "exit-status", "N", "end with this status")                         \
    X(GRAPH, "graph", "", "replay the kernels as a graph")                             \
    X(BLAS, "blas", "", "multiply with cuBLAS")                                        \
    X(WAIT, "wait", "HOW", "end each step with: stream, device, event or copy")        \
    X(VERIFY, "verify", "", "compare each loss with the CPU's")                        \
    X(PAUSE, "pause", "", "wait for input every few steps")                            \
    X(SLEEP, "sleep", "MS", "sleep after each step")                                   \
    X(STALL, "stall", "", "sleep after one step, then go slowly until there is input") \
    X(HANG, "hang", "", "block in a sync after one step, until there is input")        \
    X(ALLOCATE, "allocate", "", "allocate and free a block after each step")           \
    X(LOOKUPS, "lookups", "", "check whose functions cuGetProcAddress gives")          \
    X(BUSY_THREAD, "busy-thread", "", "synchronise all the time on a second thread")   \
    X(CAPTURE, "capture", "FIRST-LAST", "hold a capture open on a second thread")      \
    X(FORK_AFTER, "fork-after", "STEP", "fork children that end at once")              \
    X(EXIT_AFTER, "exit-after", "STEP", "call exit")                                   \
    X(BARE_EXIT_AFTER, "_exit-after", "STEP", "call _exit")                            \
    X(CUPTI, "cupti", "FILE", "map this CUPTI")                                        \
    X(TRACE, "trace", "FIRST-LAST", "record these steps with that CUPTI")

enum option_id {
#define X(id, ...) OPTION_##id,
    OPTIONS(X)
#undef X
};

static _Noreturn void exit_with_usage(void)
{
    fputs("usage: train [OPTION...]\n", stderr);
#define X(id, name, value, help) fprintf(stderr, "  --%-20s %s\n", name " " value, help);
    OPTIONS(X)
#undef X
    exit(EXIT_FAILURE);
}

static int parse_number(const char *text, int most)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < 0 || number > most)
        errx(EXIT_FAILURE, "'%s' is not a number from 0 to %d", text, most);
    return (int)number;
}

static struct steps parse_steps(char *text)
{
    int first = parse_number(strsep(&text, "-"), MAX_STEPS);
    int last = text ? parse_number(text, MAX_STEPS) : first;
    if (first < 1 || last < first)
        errx(EXIT_FAILURE, "there are no steps from %d to %d", first, last);
    return (struct steps){first, last};
}

static enum model_wait parse_wait(const char *text)
{
    static const char *const names[WAIT_COUNT] = {[WAIT_STREAM] = "stream",
                                                  [WAIT_DEVICE] = "device",
                                                  [WAIT_EVENT] = "event",
                                                  [WAIT_COPY] = "copy"};

    for (enum model_wait wait = 0; wait < WAIT_COUNT; wait++)
        if (strcmp(text, names[wait]) == 0)
            return wait;
    exit_with_usage();
}

static void apply(struct train_options *options, int id, char *value)
{
    switch (id) {
    case OPTION_STEPS:
        options->steps = parse_number(value, MAX_STEPS);
        break;
    case OPTION_EXIT_STATUS:
        options->exit_status = parse_number(value, 255);
        break;
    case OPTION_GRAPH:
        options->model.graph = true;
        break;
    case OPTION_BLAS:
        options->model.blas = true;
        break;
    case OPTION_WAIT:
        options->model.wait = parse_wait(value);
        break;
    case OPTION_VERIFY:
        options->verify = true;
        break;
    case OPTION_PAUSE:
        options->pause = true;
        break;
    case OPTION_SLEEP:
        options->sleep_ms = parse_number(value, 999);
        break;
    case OPTION_STALL:
        options->stall = true;
        break;
    case OPTION_HANG:
        options->hang = true;
        break;
    case OPTION_ALLOCATE:
        options->allocate = true;
        break;
    case OPTION_LOOKUPS:
        options->lookups = true;
        break;
    case OPTION_BUSY_THREAD:
        options->busy_thread = true;
        break;
    case OPTION_CAPTURE:
        options->capture = parse_steps(value);
        break;
    case OPTION_FORK_AFTER:
        options->fork_after = parse_number(value, MAX_STEPS);
        break;
    case OPTION_EXIT_AFTER:
        options->exit_after = parse_number(value, MAX_STEPS);
        break;
    case OPTION_BARE_EXIT_AFTER:
        options->bare_exit_after = parse_number(value, MAX_STEPS);
        break;
    case OPTION_CUPTI:
        options->cupti = value;
        break;
    case OPTION_TRACE:
        if (options->own_trace_count == MAX_OWN_TRACES)
            errx(EXIT_FAILURE, "--trace can be given %d times at most", MAX_OWN_TRACES);
        options->own_traces[options->own_trace_count++] = parse_steps(value);
        break;
    default:
        exit_with_usage();
    }
}

struct train_options train_options_parse(int argc, char **argv)
{
#define X(id, name, value, help) \
    {name, sizeof value > 1 ? required_argument : no_argument, NULL, OPTION_##id},
    static const struct option table[] = {OPTIONS(X){0}};
#undef X
    struct train_options options = {.steps = 16};

    for (int id; (id = getopt_long(argc, argv, "", table, NULL)) != -1;)
        apply(&options, id, optarg);
    if (optind < argc)
        exit_with_usage();
    if (options.own_trace_count > 0 && !options.cupti)
        errx(EXIT_FAILURE, "--trace needs --cupti");
    if (options.capture.last > options.steps)
        errx(EXIT_FAILURE, "--capture goes past the last step");
    if (options.capture.first && options.busy_thread)
        errx(EXIT_FAILURE, "--capture and --busy-thread both need the second thread");
    return options;
}
