/* A small training job: the subject of `make demo` and of most GPU checks. */
#include "gpu.h"
#include "model.h"
#include "pacing.h"
#include "reference.h"

#include <err.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define LOSS_TOLERANCE 1e-3

static const char usage[] = "usage: train [--steps N] [--graph] [--blas] [--verify] [--pause] "
                            "[--exit-status N]";

struct options {
    struct model_options model;
    int steps;
    int exit_status;
    bool verify; /* compare each loss with the CPU's */
    bool pause;
};

static int parse_number(const char *text, int most)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < 0 || number > most)
        errx(EXIT_FAILURE, "'%s' is not a number from 0 to %d", text, most);
    return (int)number;
}

static struct options parse_options(int argc, char **argv)
{
    static const struct option table[] = {
        {"steps", required_argument, NULL, 's'},
        {"exit-status", required_argument, NULL, 'e'},
        {"graph", no_argument, NULL, 'g'},
        {"blas", no_argument, NULL, 'b'},
        {"verify", no_argument, NULL, 'v'},
        {"pause", no_argument, NULL, 'p'},
        {0},
    };
    struct options options = {.steps = 16};

    for (int option; (option = getopt_long(argc, argv, "", table, NULL)) != -1;) {
        switch (option) {
        case 's':
            options.steps = parse_number(optarg, MAX_STEPS);
            break;
        case 'e':
            options.exit_status = parse_number(optarg, 255);
            break;
        case 'g':
            options.model.graph = true;
            break;
        case 'b':
            options.model.blas = true;
            break;
        case 'v':
            options.verify = true;
            break;
        case 'p':
            options.pause = true;
            break;
        default:
            errx(EXIT_FAILURE, "%s", usage);
        }
    }
    if (optind < argc)
        errx(EXIT_FAILURE, "%s", usage);
    return options;
}

/* Runs after the job, so that the CPU's work is not part of any profiled step. */
static void verify(const double *losses, int steps)
{
    static struct weights weights;
    static struct batch batch;

    task_initial_weights(&weights);
    for (int step = 1; step <= steps; step++) {
        task_batch(step, &batch);
        double expected = reference_step(&weights, &batch);
        if (!(fabs(losses[step] - expected) <= LOSS_TOLERANCE * expected))
            errx(EXIT_FAILURE, "step %d: loss %f on the GPU, but %f on the CPU", step, losses[step],
                 expected);
    }
    puts("every loss matches the CPU's");
}

int main(int argc, char **argv)
{
    static double losses[MAX_STEPS + 1];
    struct options options = parse_options(argc, argv);

    gpu_open();
    model_create(options.model);
    for (int step = 1; step <= options.steps; step++) {
        losses[step] = model_step(step);
        printf("step %2d  loss %.6f\n", step, losses[step]);
        if (options.pause && step % TRAIN_PAUSE_EVERY == 0)
            pause_for_checker();
    }
    if (options.verify)
        verify(losses, options.steps);
    return options.exit_status;
}
