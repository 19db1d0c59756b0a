#include "cli/arguments.h"
#include "cli/doctor/visit.h"
#include "cli/wrap.h"

#define TEXT_COLUMN 17
#define LONGEST_TIMEOUT 86400

static const struct {
    const char *label;
    void (*run)(struct sp_visit *visit, sp_remarks *remarks);
} checks[] = {
#define SP_CHECK(name, label) {label, sp_check_##name},
#include "cli/doctor/checks.def"
};

static const struct {
    const char *name;
    void (*run)(const struct sp_settings *settings);
} probes[] = {
#define SP_PROBE(name) {#name, sp_probe_##name},
#include "cli/doctor/probes.def"
};

static const char *const verdict_words[] = {
    [SP_GOOD] = "ok", [SP_SKIPPED] = "skip", [SP_DOUBTFUL] = "warn", [SP_BAD] = "FAIL"};

static const char *probe_names(void)
{
    sp_words names = {0};
    for (size_t i = 0; i < SP_COUNT(probes); i++)
        sp_words_add(&names, probes[i].name);
    return sp_join(&names, "|");
}

static enum sp_status run_probe(const struct sp_invocation *invocation, const char *name)
{
    struct sp_job job;
    sp_remarks remarks = {0};
    sp_job_read(&job, invocation, &remarks);
    for (size_t i = 0; i < SP_COUNT(probes); i++) {
        if (strcmp(probes[i].name, name) == 0)
            probes[i].run(&job.settings);
    }
    return SP_STATUS_OK;
}

/* What was found stays on one line, for grep. */
static void print_finding(const char *label, const struct sp_remark *remark)
{
    const char *start = sp_format("%-5s %s", verdict_words[remark->verdict], label);
    sp_words lines = sp_split(remark->text, "\n");
    SP_VEC_EACH (line, &lines)
        printf("%-*s%s\n", TEXT_COLUMN, line == lines.items ? start : "", *line);
    if (remark->remedy)
        sp_wrap(stdout, "      remedy", TEXT_COLUMN, remark->remedy);
}

static enum sp_status examine(const struct sp_invocation *invocation)
{
    const char *probe = sp_option_value(&invocation->options, "probe");
    if (probe)
        return run_probe(invocation, probe);

    struct sp_visit visit = {
        .invocation = invocation,
        .timeout_seconds = sp_argument_count(invocation, "timeout", LONGEST_TIMEOUT),
    };
    unsigned counts[SP_COUNT(verdict_words)] = {0};
    for (size_t i = 0; i < SP_COUNT(checks); i++) {
        sp_remarks remarks = {0};
        checks[i].run(&visit, &remarks);
        SP_VEC_EACH (remark, &remarks) {
            print_finding(checks[i].label, remark);
            counts[remark->verdict]++;
        }
    }
    printf("\n%u failure%s, %u warning%s\n", counts[SP_BAD], counts[SP_BAD] == 1 ? "" : "s",
           counts[SP_DOUBTFUL], counts[SP_DOUBTFUL] == 1 ? "" : "s");
    return counts[SP_BAD] > 0 ? SP_STATUS_FAILED : SP_STATUS_OK;
}

const struct sp_command sp_command_doctor = {
    .name = "doctor",
    .summary = "check that this machine can profile",
    .description =
        "Checks the settings, the library, the driver, CUPTI, competing profilers, other preloads "
        "and the output folder. Then it profiles a few empty kernels on the first visible GPU, and "
        "checks their trace. Each failure comes with a remedy.\n"
        "Run it where the job will run, with the job's environment and settings. The status is 1 "
        "if a check failed, and 0 if there were at most warnings.",
    .options =
        (const struct sp_option[]){
            {.name = "timeout",
             .argument = "SECONDS",
             .summary = "how long each probe may take",
             .fallback = "60"},
            {.name = "probe",
             .argument = "PROBE",
             .summary = "run only this probe, with no child process, as under a debugger",
             .list_choices = probe_names},
            {0},
        },
    .examples =
        (const struct sp_example[]){
            {"On a cluster's GPU node", "srun --gpus 1 stepprof doctor --output /scratch/profiles"},
            {0},
        },
    .takes_settings = true,
    .run = examine,
};
