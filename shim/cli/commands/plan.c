#include "cli/arguments.h"
#include "cli/job/job.h"
#include "cli/message.h"
#include "cli/wrap.h"
#include "settings/values.h"
#include "steps/selection.h"

#include <inttypes.h>

#define ROW "%-11s  %-19s  %-19s  %s\n"
#define MOST_WINDOWS 1000000

struct outlook {
    const struct sp_settings *settings;
    uint64_t job_steps; /* SP_LARGEST_STEP if unknown */
    uint64_t most_windows;
    uint64_t rows;
    sp_words notes;
};

static const char *span(uint64_t first, uint64_t end)
{
    if (end == SP_OPEN_END)
        return sp_format("%" PRIu64 " to the end", first);
    if (first + 1 < end)
        return sp_format("%" PRIu64 " to %" PRIu64, first, end - 1);
    return first < end ? sp_format("%" PRIu64, first) : "-";
}

static const char *phase_names(unsigned phases)
{
    sp_words names = {0};
    for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++) {
        if (phases & 1U << phase)
            sp_words_add(&names, sp_phase_name(phase));
    }
    return sp_join(&names, ", ");
}

/* The steps that the job will run in that phase. FIRST and --steps are not about evaluation. */
static struct sp_range steps_of(const struct outlook *outlook, unsigned phases)
{
    if (phases == 1U << SP_PHASE_EVAL)
        return (struct sp_range){phases, 1, SP_OPEN_END};
    uint64_t first = outlook->settings->first;
    bool is_known = outlook->job_steps < SP_LARGEST_STEP;
    return (struct sp_range){phases, first, is_known ? first + outlook->job_steps : SP_OPEN_END};
}

/* `idle_from` is the step after the phase's previous window, or its first. */
static void print_row(struct outlook *outlook, const struct sp_range *window, uint64_t idle_from)
{
    if (outlook->rows++ == 0)
        printf(ROW, "phase", "warm-up", "captured", "steps");
    uint64_t warmup = sp_is_gating(outlook->settings) ? 0 : outlook->settings->warmup;
    warmup = SP_MIN(warmup, window->first - idle_from);
    printf(ROW, phase_names(window->phases), span(window->first - warmup, window->first),
           span(window->first, window->end),
           window->end == SP_OPEN_END ? "-" : sp_format("%" PRIu64, window->end - window->first));
}

static void note_missed(struct outlook *outlook, uint64_t first, uint64_t end, const char *why)
{
    if (first < end)
        sp_words_add(&outlook->notes,
                     sp_format("Not captured: %s %s%s.", first + 1 < end ? "steps" : "step",
                               span(first, end), why));
}

static void note_early(struct outlook *outlook, size_t request, uint64_t job_first, bool has_rows)
{
    /* A resumed job is meant to join a schedule late. */
    struct sp_range window;
    if ((!has_rows || !sp_has_schedule(outlook->settings)) &&
        sp_request_window(outlook->settings, request, 1, &window))
        note_missed(outlook, window.first, SP_MIN(window.end, job_first),
                    sp_format(", since the job starts at step %" PRIu64, job_first));
}

static void note_late(struct outlook *outlook, size_t request, uint64_t job_end, bool has_rows)
{
    const struct sp_settings *settings = outlook->settings;
    struct sp_range window;
    struct sp_range next;
    if (job_end == SP_OPEN_END || !sp_request_window(settings, request, job_end, &window))
        return;
    /* What has no end is meant to end with the job. */
    bool is_cut = window.first < job_end && window.end != SP_OPEN_END;
    if (has_rows && !is_cut && sp_request_is_endless(settings, request))
        return;
    bool has_more =
        window.end != SP_OPEN_END && sp_request_window(settings, request, window.end, &next);
    note_missed(outlook, SP_MAX(window.first, job_end), window.end,
                sp_format("%s, since the job ends with step %" PRIu64,
                          has_more ? " and later cycles" : "", job_end - 1));
}

static void print_request(struct outlook *outlook, size_t request, uint64_t idle_from[])
{
    const struct sp_settings *settings = outlook->settings;
    unsigned phases = sp_request_phases(settings, request) & settings->markers.phases;
    struct sp_range job = steps_of(outlook, phases);
    uint64_t *idle = &idle_from[__builtin_ctz(phases)];
    uint64_t rows_before = outlook->rows;
    struct sp_range window;
    for (uint64_t step = job.first, shown = 0;
         step < job.end && sp_request_window(settings, request, step, &window) &&
         window.first < job.end;
         step = *idle = window.end, shown++) {
        window = (struct sp_range){phases, SP_MAX(window.first, step), SP_MIN(window.end, job.end)};
        sp_narrow_window(settings, step, &window);
        if (shown == outlook->most_windows) {
            printf("and more, from step %" PRIu64 "; --windows shows them\n", window.first);
            break;
        }
        print_row(outlook, &window, SP_MIN(SP_MAX(*idle, job.first), window.first));
    }
    note_early(outlook, request, job.first, outlook->rows > rows_before);
    note_late(outlook, request, job.end, outlook->rows > rows_before);
}

static void note_schedule(struct outlook *outlook)
{
    const struct sp_schedule *schedule = &outlook->settings->schedule;
    if (schedule->repeat != 1)
        sp_words_add(&outlook->notes,
                     sp_format("The cycle of %" PRIu64 " steps runs %s.",
                               sp_schedule_period(schedule),
                               schedule->repeat ? sp_format("%" PRIu64 " times", schedule->repeat)
                                                : "until the program ends"));
    sp_words_add(&outlook->notes, "torch.profiler counts from 0, so its numbers are one lower.");
}

static void note_markers(struct outlook *outlook)
{
    const struct sp_settings *settings = outlook->settings;
    for (size_t i = 0; i < settings->markers.count; i++) {
        const struct sp_marker *marker = &settings->markers.items[i];
        const char *phase =
            settings->markers.count > 1 ? sp_format(" of %s", sp_phase_name(marker->phase)) : "";
        const char *glob = marker->glob ? sp_format(" named %s", sp_shown(marker->glob)) : "";
        sp_words_add(&outlook->notes,
                     sp_format("A step%s %s%s.", phase, sp_marker_meaning(marker), glob));
    }
    if (settings->every > 1)
        sp_words_add(&outlook->notes,
                     sp_format("%" PRIu64 " of those count as one step.", settings->every));
}

static enum sp_status print_plan(const struct sp_invocation *invocation)
{
    struct sp_job job;
    sp_remarks remarks = {0};
    sp_job_read(&job, invocation, &remarks);
    sp_remarks_enforce(&remarks);
    if (sp_request_count(&job.settings) == 0)
        sp_refuse("no steps are chosen. Give --range, as in --range 3:5, or --schedule.");

    struct outlook outlook = {
        .settings = &job.settings,
        .job_steps = sp_option_value(&invocation->options, "steps")
                         ? sp_argument_count(invocation, "steps", SP_LARGEST_STEP)
                         : SP_LARGEST_STEP,
        .most_windows = sp_argument_count(invocation, "windows", MOST_WINDOWS),
    };
    uint64_t idle_from[SP_PHASE_COUNT] = {0};
    for (size_t request = 0; request < sp_request_count(&job.settings); request++)
        print_request(&outlook, request, idle_from);
    if (sp_has_schedule(&job.settings))
        note_schedule(&outlook);
    note_markers(&outlook);

    puts(outlook.rows > 0 ? "" : "Nothing would be captured.");
    SP_VEC_EACH (note, &outlook.notes)
        sp_wrap(stdout, "", 0, *note);
    return outlook.rows > 0 ? SP_STATUS_OK : SP_STATUS_FAILED;
}

const struct sp_command sp_command_plan = {
    .name = "plan",
    .summary = "show which steps a range or schedule captures",
    .description = "Shows the windows that the settings ask for, a row for each trace file, and "
                   "the steps that warm up before them. It runs nothing. The status is 1 if no "
                   "step would be captured.",
    .options =
        (const struct sp_option[]){
            {.name = "steps",
             .argument = "N",
             .summary = "how many steps the job will run, apart from evaluation"},
            {.name = "windows",
             .argument = "N",
             .summary = "the most windows to show of one range or schedule",
             .fallback = "10"},
            {0},
        },
    .examples =
        (const struct sp_example[]){
            {"Check a schedule against a job of 100 steps",
             "stepprof plan --schedule wait=30,warmup=1,active=2 --steps 100"},
            {0},
        },
    .takes_settings = true,
    .run = print_plan,
};
