/* Profiles a real child, whose every launch has its step's number as its grid. */
#include "base/env.h"
#include "cli/doctor/driver.h"
#include "cli/doctor/visit.h"
#include "cli/job/preload.h"
#include "cli/paths.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <zlib.h>

#define KERNEL "stepprof_self_test"
#define STEPS 6
#define LAUNCHES_PER_STEP 4
#define FIRST_KEPT 3
#define LAST_KEPT 4
#define KEPT_LAUNCHES ((LAST_KEPT - FIRST_KEPT + 1) * LAUNCHES_PER_STEP)
#define LONGEST_LINE 4096
#define OPEN_FOLDERS 8

static const char ptx[] = ".version 6.0\n.target sm_50\n.address_size 64\n"
                          ".visible .entry " KERNEL "()\n{\n    ret;\n}\n";

static bool run_step(CUfunction kernel, unsigned step)
{
    for (int launch = 0; launch < LAUNCHES_PER_STEP; launch++) {
        if (!SP_DRIVER_CALL(cuLaunchKernel, kernel, step, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL))
            return false;
    }
    return SP_DRIVER_CALL(cuStreamSynchronize, NULL);
}

void sp_probe_launch(const struct sp_settings *settings)
{
    (void)settings;
    CUdevice device = 0;
    CUcontext context = NULL;
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    bool works = sp_probed_driver_load() && SP_DRIVER_CALL(cuInit, 0) &&
                 SP_DRIVER_CALL(cuDeviceGet, &device, 0) &&
                 SP_DRIVER_CALL(cuDevicePrimaryCtxRetain, &context, device) &&
                 SP_DRIVER_CALL(cuCtxSetCurrent, context) &&
                 SP_DRIVER_CALL(cuModuleLoadData, &module, ptx) &&
                 SP_DRIVER_CALL(cuModuleGetFunction, &kernel, module, KERNEL);
    for (unsigned step = 1; works && step <= STEPS; step++)
        works = run_step(kernel, step);
    sp_answer_doing("exit");
}

struct tally {
    int right, wrong; /* launches in the trace, by whether they are of the step that it says */
    bool complete;
};

static long number_after(const char *line, const char *key)
{
    const char *found = strstr(line, key);
    return found ? strtol(found + strlen(key), NULL, 10) : 0;
}

/* Our traces have an event on each line. */
static struct tally read_trace(const char *path, bool wants_gpu)
{
    struct tally tally = {0};
    gzFile trace = gzopen(path, "rb");
    char line[LONGEST_LINE];
    while (trace && gzgets(trace, line, sizeof line)) {
        tally.complete = tally.complete || strstr(line, "\"complete\":true");
        if (!strstr(line, wants_gpu ? "\"cat\":\"kernel\"" : "\"name\":\"cuLaunchKernel\""))
            continue;
        long step = number_after(line, "\"grid\":[");
        bool is_right = step >= FIRST_KEPT && step <= LAST_KEPT && strstr(line, KERNEL) &&
                        step == number_after(line, "\"step\":");
        *(is_right ? &tally.right : &tally.wrong) += 1;
    }
    /* This is what reports a file that was cut short. */
    tally.complete = trace && gzclose(trace) == Z_OK && tally.complete;
    return tally;
}

static struct sp_child run_child(const struct sp_visit *visit, const char *folder)
{
    const struct sp_variable settings[] = {
        {"RANGE", sp_format("%d:%d", FIRST_KEPT, LAST_KEPT + 1)},
        {"MARKER", "sync"},
        {"TOOL", visit->cupti ? "cupti" : "host"},
        {"CUPTI", visit->cupti ? visit->cupti : ""},
        {"OUTPUT", folder},
    };
    sp_variables variables = {0};
    for (size_t i = 0; i < SP_COUNT(settings); i++)
        sp_variables_set(&variables, sp_format(SP_SETTING_PREFIX "%s", settings[i].name),
                         settings[i].value);
    sp_preload_add(&variables, visit->library, &(sp_remarks){0});
    return sp_visit_probe(visit, "launch", &variables);
}

/* NULL if all is well. */
static const char *fault_in(const struct sp_child *child, const char *folder, bool wants_gpu)
{
    if (child->mishap)
        return sp_format("the profiled program %s", child->mishap);
    const char *trace = sp_first_match(folder, "*/*/*.pt.trace.json.gz");
    if (!trace && !(trace = sp_first_match(folder, "*/*/*/*.pt.trace.json.gz")))
        return "no trace was written";
    struct tally tally = read_trace(trace, wants_gpu);
    if (tally.wrong > 0)
        return sp_format("the trace has %d launches in the wrong step", tally.wrong);
    if (tally.right != KEPT_LAUNCHES)
        return sp_format("the trace has %d of %d %s", tally.right, KEPT_LAUNCHES,
                         wants_gpu ? "kernels" : "launches");
    return tally.complete ? NULL : "the trace is incomplete";
}

static const char *library_said(const struct sp_child *child)
{
    sp_words lines = {0};
    SP_VEC_EACH (line, &child->lines) {
        if (sp_starts_with(*line, "stepprof: "))
            sp_words_add(&lines, sp_format("\n%s", sp_shown(*line)));
    }
    return sp_join(&lines, "");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void sp_check_self_test(struct sp_visit *visit, sp_remarks *remarks)
{
    if (!visit->library || !visit->driver_works) {
        sp_remark(remarks, SP_SKIPPED, NULL, "it needs the %s",
                  visit->library ? "driver" : "library");
        return;
    }
    const char *temporary = sp_env_get("TMPDIR") ? sp_env_get("TMPDIR") : "/tmp";
    char *folder = (char *)sp_format("%s/stepprof-doctor-XXXXXX", temporary);
    if (!mkdtemp(folder)) {
        sp_remark(remarks, SP_BAD, "Set TMPDIR to a writable folder.", "it cannot write in %s: %s",
                  sp_shown(temporary), strerror(errno));
        return;
    }
    struct sp_child child = run_child(visit, folder);
    const char *failure = sp_child_answer(&child, "failed");
    const char *fault = failure ? NULL : fault_in(&child, folder, visit->cupti != NULL);
    if (failure)
        sp_remark(remarks, SP_BAD,
                  "The GPU may be full, or held in exclusive mode. Choose a free one with "
                  "CUDA_VISIBLE_DEVICES.",
                  "the program could not use the GPU: %s", failure);
    else if (fault)
        sp_remark(
            remarks, SP_BAD,
            sp_format("Try another CUPTI with --cupti, and with LD_PRELOAD unset. If it still "
                      "fails, report it, with the files in %s.",
                      sp_shown(folder)),
            "%s%s", fault, library_said(&child));
    else
        sp_remark(remarks, SP_GOOD, NULL,
                  "of %d steps, the trace has exactly the %d %s of steps %d and %d%s", STEPS,
                  KEPT_LAUNCHES, visit->cupti ? "kernels" : "launches", FIRST_KEPT, LAST_KEPT,
                  visit->cupti ? "" : ", as host calls only");
    if (!fault)
        nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}
