/* gpu-check: runs the kit's checks and prints their table. See docs/gpu-check.md. */
#include "costs.h"
#include "process.h"
#include "run.h"
#include "text.h"

#include <err.h>
#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    EXIT_NOT_RUN = 2,
    TOTAL_SECONDS = 285,
    PROBE_SECONDS = 60,
};

static const char usage[] =
    "usage: gpu-check [--output FOLDER] [--only GLOB] [--simulated] [--unconfined-nsys]\n"
    "  --output FOLDER    keep the results under FOLDER (default: gpu-check-results)\n"
    "  --only GLOB        run only the checks whose names match\n"
    "  --simulated        accept the simulated GPU\n"
    "  --unconfined-nsys  run nsys with this machine's network, not in a namespace\n";

struct options {
    const char *output;
    const char *only;
    bool accept_simulator;
    bool nsys_unconfined;
};

static FILE *report_file;

static struct options parse_options(int argc, char **argv)
{
    static const struct option table[] = {
        {"output", required_argument, NULL, 'o'}, {"only", required_argument, NULL, 'n'},
        {"simulated", no_argument, NULL, 's'},    {"unconfined-nsys", no_argument, NULL, 'u'},
        {"help", no_argument, NULL, 'h'},         {0},
    };
    struct options options = {.output = "gpu-check-results", .only = "*"};

    for (int option; (option = getopt_long(argc, argv, "h", table, NULL)) != -1;) {
        if (option == 'o') {
            options.output = optarg;
        } else if (option == 'n') {
            options.only = optarg;
        } else if (option == 's') {
            options.accept_simulator = true;
        } else if (option == 'u') {
            options.nsys_unconfined = true;
        } else {
            fputs(usage, option == 'h' ? stdout : stderr);
            exit(option == 'h' ? EXIT_SUCCESS : EXIT_NOT_RUN);
        }
    }
    if (optind < argc)
        errx(EXIT_NOT_RUN, "unexpected '%s'; see --help", argv[optind]);
    return options;
}

static char *absolute(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (!resolved)
        err(EXIT_NOT_RUN, "%s", path);
    return resolved;
}

static const char *find_kit(void)
{
    const char *kit = dirname(absolute("/proc/self/exe"));
    if (strpbrk(kit, " :"))
        errx(EXIT_NOT_RUN, "move the kit: LD_PRELOAD cannot take a space or colon, as in '%s'",
             kit);
    return kit;
}

/* A new folder each time, so that an old trace can never pass for a new one. */
static const char *make_results_folder(const char *parent)
{
    char date[32];
    time_t now = time(NULL);
    struct tm calendar;

    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime_r(&now, &calendar));
    char *folder = text_format("%s/%s-XXXXXX", parent, date);
    if ((mkdir(parent, 0777) != 0 && errno != EEXIST) || !mkdtemp(folder) ||
        chmod(folder, 0755) != 0)
        err(EXIT_NOT_RUN, "cannot write results under %s", parent);
    return absolute(folder);
}

/* The run without the profiler has to be just that, whatever the caller's shell has set. */
static void forget_profiler_settings(void)
{
    unsetenv("LD_PRELOAD");
    for (int i = 0; environ[i];) {
        int length = (int)strcspn(environ[i], "=");
        if (fnmatch("PROFILE_STEP_*=*", environ[i], 0) == 0)
            unsetenv(text_format("%.*s", length, environ[i]));
        else
            i++;
    }
}

static void report(const char *line)
{
    puts(line);
    fflush(stdout);
    fprintf(report_file, "%s\n", line);
}

/* Asks in a child, so that the checker itself never holds the driver. Returns the heading. */
static const char *find_gpu(struct testbed *testbed, bool accept_simulator)
{
    struct words command = {0};
    char *name;

    words_add(&command, text_format("%s/programs/find-gpu", testbed->kit));
    struct process probe =
        process_start(&command, &(struct words){0}, text_format("%s/find-gpu", testbed->results),
                      seconds_now() + PROBE_SECONDS);
    if (process_finish(&probe) != 0)
        errx(EXIT_NOT_RUN, "no GPU, so nothing was checked: %s",
             probe.status == EXIT_FAILURE
                 ? text_last_line(probe.stderr_path)
                 : text_format("find-gpu %s", process_describe_end(&probe)));

    int version = (int)strtol(text_last_line(probe.stdout_path), &name, 10);
    name += strspn(name, " ");
    testbed->simulated = strcmp(name, "Simulated GPU") == 0;
    testbed->cuda_major = version / 1000 < NEWEST_CUDA ? version / 1000 : NEWEST_CUDA;
    if (testbed->simulated && !accept_simulator)
        errx(EXIT_NOT_RUN, "no GPU, so nothing was checked: the driver found is the simulator's");
    if (testbed->cuda_major < OLDEST_CUDA)
        errx(EXIT_NOT_RUN, "nothing was checked: the driver is older than CUDA %d", OLDEST_CUDA);
    return text_format("stepprof GPU check on %s, driver for CUDA %d.%d", name, version / 1000,
                       version % 1000 / 10);
}

/* Without persistence mode, a driver that nobody holds takes seconds to start for each program. */
static struct process hold_driver(const struct testbed *testbed)
{
    struct words command = {0};

    words_add(&command, text_format("%s/programs/find-gpu", testbed->kit));
    words_add(&command, "--hold");
    return process_start(&command, &(struct words){0},
                         text_format("%s/hold-driver", testbed->results), testbed->deadline);
}

static void report_row(const char *name, struct outcome outcome, int *counts)
{
    static const char *const labels[VERDICT_COUNT] = {"pass", "FAIL", "skip"};

    counts[outcome.verdict]++;
    report(text_format("  %s  %-21s %s", labels[outcome.verdict], name, outcome.detail));
}

static int run_checks(const struct testbed *testbed, const char *only)
{
    int counts[VERDICT_COUNT] = {0};

    for (const struct check *check = checks; check->name; check++)
        if (fnmatch(only, check->name, 0) == 0)
            report_row(check->name, run_check(check, testbed), counts);
    for (const struct cost_row *row = cost_rows; row->name; row++)
        if (fnmatch(only, row->name, 0) == 0)
            report_row(row->name, run_cost_row(row, testbed), counts);
    report(text_format("%s%d passed, %d failed, %d skipped",
                       testbed->simulated ? "simulated: " : "", counts[VERDICT_PASS],
                       counts[VERDICT_FAIL], counts[VERDICT_SKIP]));
    if (counts[VERDICT_FAIL] > 0)
        return EXIT_FAILURE;
    return counts[VERDICT_PASS] > 0 ? EXIT_SUCCESS : EXIT_NOT_RUN;
}

int main(int argc, char **argv)
{
    struct options options = parse_options(argc, argv);
    struct testbed testbed = {
        .kit = find_kit(),
        .results = make_results_folder(options.output),
        .nsys_unconfined = options.nsys_unconfined,
        .deadline = seconds_now() + TOTAL_SECONDS,
    };

    forget_profiler_settings();
    const char *heading = find_gpu(&testbed, options.accept_simulator);
    report_file = fopen(text_format("%s/report.txt", testbed.results), "we");
    if (!report_file)
        err(EXIT_NOT_RUN, "%s", testbed.results);

    report(heading);
    if (testbed.simulated)
        report("SIMULATED: this tests stepprof's logic, and says nothing about a real GPU.");
    report(text_format("Traces, ledgers and logs are kept in %s", testbed.results));
    struct process holder = hold_driver(&testbed);
    int status = run_checks(&testbed, options.only);
    process_finish(&holder);
    fclose(report_file);
    return status;
}
