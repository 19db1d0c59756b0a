#include "costs.h"

#include "json.h"
#include "ledger.h"
#include "process.h"
#include "programs/costs.h"
#include "text.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    JOB_SECONDS = 120,
    STEPS_DURING = COST_LAST_DURING - COST_FIRST_DURING + 1,
};

const struct cost_row cost_rows[] = {
    {"cost-window", JOB_LAUNCHES, PROFILER_WINDOW},
    {"cost-watch", JOB_LAUNCHES, PROFILER_WATCH},
    {"cost-slow", JOB_LAUNCHES, PROFILER_SLOW},
    {"cost-nsys", JOB_LAUNCHES, PROFILER_NSYS},
    {"cost-torch-window", JOB_TORCH, PROFILER_WINDOW},
    {"cost-torch-watch", JOB_TORCH, PROFILER_WATCH},
    {"cost-torch-slow", JOB_TORCH, PROFILER_SLOW},
    {"cost-torch-profiler", JOB_TORCH, PROFILER_TORCH},
    {"cost-torch-nsys", JOB_TORCH, PROFILER_NSYS},
    {0},
};

struct trial {
    enum cost_job job;
    enum profiler profiler;
    const struct testbed *testbed;
    const char *stem; /* of its files */
    struct process process;
    const struct json *figures; /* in nanoseconds; NULL if the job failed */
};

static bool is_peer(enum profiler profiler)
{
    return profiler >= PROFILER_TORCH;
}

static const char *named_by(const char *variable, const char *otherwise)
{
    const char *value = getenv(variable);
    return value && *value ? value : otherwise;
}

static void add_stepprof(struct words *command, const struct trial *trial)
{
    const struct testbed *testbed = trial->testbed;

    words_add(command, text_format("LD_PRELOAD=%s/libstepprof.so", testbed->kit));
    words_add(command, text_format("PROFILE_STEP_OUTPUT=%s", trial->stem));
    words_add(command, "PROFILE_STEP_RUN=output");
    if (trial->job == JOB_LAUNCHES)
        words_add(command, text_format("PROFILE_STEP_CUPTI=%s/cupti/libcupti.so.%d", testbed->kit,
                                       testbed->cuda_major));
    if (trial->profiler == PROFILER_WATCH)
        words_add(command, "PROFILE_STEP_WATCH=1");
    /* So long that no step is slow: this is the cost of being ready for one. */
    if (trial->profiler == PROFILER_SLOW)
        words_add(command, "PROFILE_STEP_SLOW=10min");
    if (trial->profiler != PROFILER_WINDOW)
        return;
    words_add(command,
              text_format("PROFILE_STEP_RANGE=%d:%d", COST_FIRST_DURING, COST_LAST_DURING + 1));
    words_add(command, "AWAIT_INPUT=1");
    if (trial->job == JOB_LAUNCHES)
        words_add(command, "PROFILE_STEP_MARKER=nvtx:step");
}

/* It is asked for what stepprof records, and so takes no samples. */
static void add_nsys(struct words *command, const struct trial *trial)
{
    static const char *const options[] = {
        "profile",
        "--trace=cuda,nvtx",
        "--sample=none",
        "--cpuctxsw=none",
        "--resolve-symbols=false",
        "--capture-range=nvtx",
        "--nvtx-capture=captured",
        "--capture-range-end=stop",
    };

    words_add(command, "NSYS_NVTX_PROFILER_REGISTER_ONLY=0");
    words_add(command, named_by("NSYS", "nsys"));
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        words_add(command, options[i]);
    words_add(command, text_format("--output=%s", trial->stem));
}

static struct words command_for(const struct trial *trial)
{
    static const int plan[] = {COST_FIRST_BEFORE, COST_LAST_BEFORE,   COST_FIRST_DURING,
                               COST_LAST_DURING,  COST_LEAST_CLOSING, COST_STEPS_AFTER};
    const char *kit = trial->testbed->kit;
    struct words command = {0};

    /* nsys opens sockets, and leaves an agent running. */
    if (trial->profiler == PROFILER_NSYS && !trial->testbed->nsys_unconfined)
        words_add(&command, text_format("%s/programs/isolated", kit));
    words_add(&command, text_format("%s/programs/stopwatch", kit));
    if (trial->profiler == PROFILER_NSYS)
        add_nsys(&command, trial);
    else if (trial->profiler == PROFILER_TORCH)
        words_add(&command, text_format("TORCH_PROFILER_TRACE=%s.trace.json", trial->stem));
    else if (trial->profiler != PROFILER_NONE)
        add_stepprof(&command, trial);

    if (trial->job == JOB_TORCH)
        words_add(&command, named_by("PYTHON", "python3"));
    words_add(&command, text_format("%s/programs/%s", kit,
                                    trial->job == JOB_TORCH ? "time_torch.py" : "time-job"));
    words_add(&command, text_format("%s.json", trial->stem));
    for (size_t i = 0; trial->job == JOB_TORCH && i < sizeof plan / sizeof *plan; i++)
        words_add(&command, text_format("%d", plan[i]));
    return command;
}

static const char *output_of(const struct trial *trial)
{
    return text_format("%s/output", trial->stem);
}

static void run_trial(struct trial *trial)
{
    struct words command = command_for(trial);
    double deadline = seconds_now() + JOB_SECONDS;

    if (deadline > trial->testbed->deadline)
        deadline = trial->testbed->deadline;
    trial->process = process_start(&command, &(struct words){0}, trial->stem, deadline);
    /* Seldom, because reading the ledger takes processor time from the job. */
    while (trial->profiler == PROFILER_WINDOW && process_poll(&trial->process) &&
           ledger_count(output_of(trial), "window") == 0)
        usleep(100000);
    char *text = process_finish(&trial->process) == 0
                     ? text_read(text_format("%s.json", trial->stem))
                     : NULL;
    trial->figures = text ? json_parse(text) : NULL;
}

/* Each job runs unprofiled once, in the folder of the first row that needs it. */
static const struct trial *baseline(const struct cost_row *row, const struct testbed *testbed,
                                    const char *folder)
{
    static struct trial trials[JOB_COUNT];
    struct trial *trial = &trials[row->job];

    if (!trial->stem) {
        *trial = (struct trial){
            .job = row->job, .testbed = testbed, .stem = text_format("%s/plain", folder)};
        run_trial(trial);
    }
    return trial;
}

/* A profiler that had given up would look fast. */
static const char *work_complaint(const struct trial *trial)
{
    struct steps steps = {COST_FIRST_DURING, COST_LAST_DURING};
    int per_step = trial->job == JOB_LAUNCHES ? COST_LAUNCHES_PER_STEP : 1;

    if (!trial->figures)
        return text_format("the profiled job %s", process_describe_end(&trial->process));
    if (trial->profiler == PROFILER_NSYS)
        return access(text_format("%s.nsys-rep", trial->stem), R_OK) ? "nsys wrote no report"
                                                                     : NULL;
    if (trial->profiler == PROFILER_TORCH)
        return NULL; /* the job has looked */
    if (trial->profiler == PROFILER_WINDOW)
        return ledger_volume_complaint(output_of(trial), steps, STEPS_DURING * per_step);
    return ledger_count(output_of(trial), "step") == 0 ? "stepprof counted no step" : NULL;
}

static double added_ms(const struct trial *trial, const struct trial *plain, const char *figure)
{
    return (json_number(trial->figures, figure) - json_number(plain->figures, figure)) / 1e6;
}

static double slowdown(const struct trial *trial, const struct trial *plain, const char *figure)
{
    return 100 * (json_number(trial->figures, figure) / json_number(plain->figures, figure) - 1);
}

static const char *describe(const struct trial *trial, const struct trial *plain)
{
    double step_ms = json_number(plain->figures, "during") / 1e6;
    const char *steps = text_format("%+.1f%%", slowdown(trial, plain, "during"));
    bool sees_no_gpu = trial->testbed->simulated && trial->profiler == PROFILER_NSYS;

    if (trial->profiler != PROFILER_WATCH && trial->profiler != PROFILER_SLOW)
        steps = text_format("%+.1f%% before, %s during, %+.1f%% after; stall at close %+.2f ms",
                            slowdown(trial, plain, "before"), steps,
                            slowdown(trial, plain, "after"), added_ms(trial, plain, "closing"));
    return text_format("%s GPU%s: a %.2f ms step %s; start-up %+.2f ms, first launch %+.2f ms",
                       trial->testbed->simulated ? "simulated" : "real",
                       sees_no_gpu ? ", so NVTX only" : "", step_ms, steps,
                       added_ms(trial, plain, "main"), added_ms(trial, plain, "first_launch"));
}

static const char *reason_to_skip(const struct cost_row *row, const struct testbed *testbed)
{
    if (testbed->simulated && row->job == JOB_TORCH && !getenv("PYTHON"))
        return "PYTHON does not name a PyTorch on the simulator";
    if (testbed->simulated && row->profiler == PROFILER_NSYS && !getenv("NSYS"))
        return "NSYS does not name an nsys for the simulator";
    return seconds_now() > testbed->deadline ? "earlier checks used up the time" : NULL;
}

static struct outcome skipped(const char *why)
{
    return (struct outcome){VERDICT_SKIP, why};
}

/* Why a job that failed is no fault of anything that is checked, or NULL. */
static const char *excuse(const struct trial *trial)
{
    int status = trial->process.status;
    const char *said = text_last_line(trial->process.stderr_path);

    if (status == PROCESS_TIMED_OUT && trial->process.deadline == trial->testbed->deadline)
        return "earlier checks used up the time";
    if (trial->profiler == PROFILER_NSYS && status == PROCESS_NOT_FOUND)
        return "there is no nsys; set NSYS to one";
    if (trial->profiler == PROFILER_NSYS && status == EXIT_UNAVAILABLE)
        return text_format("%s; see --unconfined-nsys", said);
    bool is_absent = status == EXIT_UNAVAILABLE || status == PROCESS_NOT_FOUND;
    return trial->job == JOB_TORCH && trial->profiler == PROFILER_NONE && is_absent ? said : NULL;
}

struct outcome run_cost_row(const struct cost_row *row, const struct testbed *testbed)
{
    const char *reason = reason_to_skip(row, testbed);
    if (reason)
        return skipped(reason);
    const char *folder = text_format("%s/%s", testbed->results, row->name);
    if (mkdir(folder, 0777) != 0)
        err(EXIT_FAILURE, "%s", folder);

    const struct trial *plain = baseline(row, testbed, folder);
    if (excuse(plain))
        return skipped(excuse(plain));
    if (!plain->figures)
        return (struct outcome){VERDICT_FAIL, text_format("even without the profiler, the job %s",
                                                          process_describe_end(&plain->process))};

    struct trial trial = {.job = row->job,
                          .profiler = row->profiler,
                          .testbed = testbed,
                          .stem = text_format("%s/profiled", folder)};
    run_trial(&trial);
    if (excuse(&trial))
        return skipped(excuse(&trial));
    const char *complaint = work_complaint(&trial);
    if (complaint)
        return (struct outcome){is_peer(row->profiler) ? VERDICT_SKIP : VERDICT_FAIL, complaint};
    return (struct outcome){VERDICT_PASS, describe(&trial, plain)};
}
