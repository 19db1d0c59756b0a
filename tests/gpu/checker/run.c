#include "run.h"

#include "ledger.h"
#include "process.h"
#include "text.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    /* Not 0, which a profiler that ended the process itself would give too. */
    JOB_EXIT_STATUS = 7,
    PROGRAM_SECONDS = 40,
    TORCH_SECONDS = 100,
    LEDGER_WAIT_SECONDS = 15,
};

struct run {
    const struct check *check;
    const struct testbed *testbed;
    int cuda_major;
    const char *folder;
    const char *output_folder;   /* the profiler's OUTPUT/RUN */
    const char *reference_trace; /* torch.profiler's */
    struct process plain, profiled;
};

static const char *cupti_path(const struct run *run, int major)
{
    return text_format("%s/cupti/libcupti.so.%d", run->testbed->kit, major);
}

static struct words job_command(const struct run *run)
{
    const struct check *check = run->check;
    const char *kit = run->testbed->kit;
    struct words command = {0};

    if (check->workload == WORKLOAD_TIMER) {
        words_add(&command, text_format("%s/programs/time-launches", kit));
        return command;
    }
    if (check->workload == WORKLOAD_TORCH) {
        const char *python = getenv("PYTHON");
        words_add(&command, python && *python ? python : "python3");
        words_add(&command, text_format("%s/programs/train_torch.py", kit));
    } else {
        const char *variant = check->cudart ? text_format("-cudart%d", run->cuda_major) : "";
        words_add(&command, text_format("%s/programs/train%s", kit, variant));
        /* The simulator runs no kernel, so its losses mean nothing. The tolerance is for
         * fewer steps than a stall's job takes. */
        if (!run->testbed->simulated && check->fault != FAULT_STALL)
            words_add(&command, "--verify");
    }
    if (check->workload == WORKLOAD_GRAPH)
        words_add(&command, "--graph");
    if (check->workload == WORKLOAD_BLAS)
        words_add(&command, "--blas");
    if (check->allocations)
        words_add(&command, "--allocate");
    if (check->own_cupti)
        words_add(&command, text_format("--cupti=%s", cupti_path(run, run->cuda_major)));
    for (int i = 0; i < MAX_OPTIONS && check->options[i]; i++)
        words_add(&command, check->options[i]);
    if (check->detach) {
        words_add(&command, "--pause");
        words_add(&command, text_format("--steps=%d", MAX_WINDOWS * TRAIN_PAUSE_EVERY + 5));
    }
    words_add(&command, text_format("--exit-status=%d", JOB_EXIT_STATUS));
    return command;
}

static struct words profiler_environment(const struct run *run)
{
    const struct check *check = run->check;
    const char *kit = run->testbed->kit;
    const char *range = "";
    struct words environment = {0};

    for (int i = 0; i < check_window_count(check); i++)
        range = text_format("%s%s%d:%d", range, i ? "," : "", check->windows[i].first,
                            check->windows[i].last + 1);
    words_add(&environment, text_format("LD_PRELOAD=%s/libstepprof.so", kit));
    words_add(&environment, text_format("PROFILE_STEP_RANGE=%s", range));
    words_add(&environment, text_format("PROFILE_STEP_OUTPUT=%s", run->folder));
    words_add(&environment, "PROFILE_STEP_RUN=output");
    /* A job's own CUPTI must win over this setting, so there it names the other file. */
    int other_major = run->cuda_major == NEWEST_CUDA ? OLDEST_CUDA : NEWEST_CUDA;
    const char *cupti = cupti_path(run, check->own_cupti ? other_major : run->cuda_major);
    /* PyTorch brings its own CUPTI, which the profiler has to find. */
    if (check->workload != WORKLOAD_TORCH)
        words_add(&environment, text_format("PROFILE_STEP_CUPTI=%s", cupti));
    if (check->allocations)
        words_add(&environment, "PROFILE_STEP_COLLECT=+memory");
    if (check->fault == FAULT_STALL) {
        words_add(&environment, text_format("PROFILE_STEP_SLOW=%dms", STALL_MS * 2 / 3));
        words_add(&environment, "PROFILE_STEP_COOLDOWN=0");
    }
    if (check->fault == FAULT_HANG) {
        words_add(&environment, "PROFILE_STEP_SLOW=10min");
        words_add(&environment, "PROFILE_STEP_HANG=1s");
    }
    if (check->no_warm_up)
        words_add(&environment, "PROFILE_STEP_WARMUP=0");
    if (check->marker)
        words_add(&environment, text_format("PROFILE_STEP_MARKER=%s", check->marker));
    if (check->detach)
        words_add(&environment, text_format("PROFILE_STEP_DETACH=%s", check->detach));
    return environment;
}

static struct process start(const struct run *run, const char *name, const struct words *command,
                            const struct words *environment)
{
    double deadline =
        seconds_now() + (run->check->workload == WORKLOAD_TORCH ? TORCH_SECONDS : PROGRAM_SECONDS);
    if (deadline > run->testbed->deadline)
        deadline = run->testbed->deadline;
    return process_start(command, environment, text_format("%s/%s", run->folder, name), deadline);
}

static void run_plain(struct run *run)
{
    struct words command = job_command(run);

    if (run->check->workload == WORKLOAD_TORCH) {
        words_add(&command, "--reference");
        words_add(&command, text_format("%d", run->check->windows[0].first));
        words_add(&command, text_format("%d", run->check->windows[0].last));
        words_add(&command, run->reference_trace);
    }
    run->plain = start(run, "plain", &command, &(struct words){0});
    process_finish(&run->plain);
}

static bool await_ledger(struct run *run, const char *type, int count)
{
    double deadline = seconds_now() + LEDGER_WAIT_SECONDS;

    while (ledger_count(run->output_folder, type) < count)
        if (!process_poll(&run->profiled) || seconds_now() > deadline)
            return false;
    return true;
}

/* Lets the paused program on as each window appears. Returns NULL, or what never came. */
static const char *pace(struct run *run)
{
    int windows = check_window_count(run->check);

    for (int window = 1; window <= windows; window++) {
        if (!await_ledger(run, "window", window))
            return text_format("window %d was not written while the job ran", window);
        if (window < windows)
            process_send_byte(&run->profiled);
    }
    if (check_detach_is(run->check, "always") && !await_ledger(run, "detach", 1))
        return "CUPTI was not finalised while the job ran";
    return NULL;
}

/* The program goes on once its input is closed. What never came is found afterwards. */
static void await_evidence(struct run *run)
{
    double deadline = seconds_now() + LEDGER_WAIT_SECONDS;
    bool (*has_come)(const char *) =
        run->check->fault == FAULT_STALL ? ledger_has_follow_up : ledger_has_hang;

    while (!has_come(run->output_folder) && process_poll(&run->profiled) &&
           seconds_now() < deadline)
        continue;
}

static const char *run_profiled(struct run *run)
{
    struct words command = job_command(run);
    struct words environment = profiler_environment(run);

    run->profiled = start(run, "profiled", &command, &environment);
    if (run->check->fault)
        await_evidence(run);
    const char *complaint = run->check->detach ? pace(run) : NULL;
    if (process_finish(&run->profiled) != run->plain.status)
        return text_format("the profiled job %s", process_describe_end(&run->profiled));
    return complaint;
}

static bool same_output(const struct run *run)
{
    const char *plain = text_read(run->plain.stdout_path);
    const char *profiled = text_read(run->profiled.stdout_path);
    return plain && profiled && *plain && strcmp(plain, profiled) == 0;
}

static struct outcome failed(const char *why)
{
    return (struct outcome){VERDICT_FAIL, why};
}

static struct outcome judge_hang(const struct run *run)
{
    const char *complaint = ledger_hang_complaint(run->output_folder);
    return complaint ? failed(complaint) : (struct outcome){VERDICT_PASS, "saved while it stood"};
}

static struct outcome judge_stall(const struct run *run)
{
    struct steps steps = {0};
    int kernels = 0;
    const char *complaint = ledger_stall_complaint(run->output_folder, &steps);

    if (complaint)
        return failed(complaint);
    struct truth truth = truth_of(run->check, steps, NULL);
    complaint = ledger_window_complaint(run->output_folder, &truth, &kernels);
    if (complaint)
        return failed(text_format("steps %d-%d: %s", steps.first, steps.last, complaint));
    return (struct outcome){VERDICT_PASS, text_format("saved, then %d kernels in steps %d-%d",
                                                      kernels, steps.first, steps.last)};
}

static struct outcome judge(const struct run *run)
{
    const struct check *check = run->check;
    int windows = check_window_count(check);
    int windows_written = ledger_count(run->output_folder, "window");
    bool detached = ledger_count(run->output_folder, "detach") > 0;
    int kernels = 0;

    if (check->workload != WORKLOAD_TIMER && !same_output(run))
        return failed("the job's output changed under the profiler");
    if (check->fault)
        return check->fault == FAULT_STALL ? judge_stall(run) : judge_hang(run);
    if (windows_written != windows)
        return failed(text_format("%d windows, expected %d (%s)", windows_written, windows,
                                  text_last_line(run->profiled.stderr_path)));
    for (int i = 0; i < windows; i++) {
        struct steps steps = check->windows[i];
        struct truth truth = truth_of(check, steps, run->reference_trace);
        const char *complaint = ledger_window_complaint(run->output_folder, &truth, &kernels);
        if (complaint)
            return failed(text_format("steps %d-%d: %s", steps.first, steps.last, complaint));
    }
    if (detached && check_detach_is(check, "never"))
        return failed("CUPTI was finalised");

    const char *detail = text_format("%d kernels in %d window%s%s", kernels, windows,
                                     windows == 1 ? "" : "s", detached ? ", detached" : "");
    if (check->yields_at)
        detail = text_format("%s, and the job's own profiler had CUPTI from step %d", detail,
                             check->yields_at);
    if (check->workload == WORKLOAD_TORCH)
        detail = text_format("%s, in torch.profiler's order", detail);
    if (check->workload == WORKLOAD_TIMER)
        detail = text_format("launch before/during/after: %s ns; unprofiled: %s ns",
                             text_last_line(run->profiled.stdout_path),
                             text_last_line(run->plain.stdout_path));
    return (struct outcome){VERDICT_PASS, detail};
}

static const char *reason_to_skip(const struct check *check, const struct testbed *testbed)
{
    if (check->cuda_major > testbed->cuda_major)
        return text_format("the driver is older than CUDA %d", check->cuda_major);
    if (testbed->simulated && check->workload == WORKLOAD_TORCH && !getenv("PYTHON"))
        return "PYTHON does not name a PyTorch on the simulator";
    return NULL;
}

static bool found_unavailable(const struct run *run)
{
    bool no_python =
        run->check->workload == WORKLOAD_TORCH && run->plain.status == PROCESS_NOT_FOUND;
    return no_python || run->plain.status == EXIT_UNAVAILABLE;
}

struct outcome run_check(const struct check *check, const struct testbed *testbed)
{
    const char *reason = reason_to_skip(check, testbed);
    if (reason)
        return (struct outcome){VERDICT_SKIP, reason};
    if (seconds_now() > testbed->deadline)
        return failed("not run: earlier checks used up the time");

    struct run run = {
        .check = check,
        .testbed = testbed,
        .cuda_major = check->cuda_major ? check->cuda_major : testbed->cuda_major,
        .folder = text_format("%s/%s", testbed->results, check->name),
    };
    run.output_folder = text_format("%s/output", run.folder);
    run.reference_trace = text_format("%s/reference.json", run.folder);
    if (mkdir(run.folder, 0777) != 0)
        err(EXIT_FAILURE, "%s", run.folder);

    run_plain(&run);
    if (found_unavailable(&run))
        return (struct outcome){VERDICT_SKIP, text_last_line(run.plain.stderr_path)};
    if (run.plain.status != (check->workload == WORKLOAD_TIMER ? 0 : JOB_EXIT_STATUS))
        return failed(
            text_format("even without the profiler, the job %s", process_describe_end(&run.plain)));

    const char *complaint = run_profiled(&run);
    return complaint ? failed(complaint) : judge(&run);
}
