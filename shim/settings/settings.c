#include "settings/settings.h"

#include "base/clock.h"
#include "base/mishap.h"
#include "base/spelling.h"
#include "settings/processes.h"
#include "settings/scan.h"
#include "settings/values.h"

#include <strings.h>

#define LONGEST_VALUE 32768
#define LONGEST_RUN 200
#define EXCERPT 60
#define LARGEST_EVERY 1000000

static const char *parse_range(struct sp_settings *settings, const char *value)
{
    return sp_parse_ranges(value, &settings->ranges);
}

static const char *parse_schedule(struct sp_settings *settings, const char *value)
{
    if (settings->given[SP_SETTING_RANGE])
        return SP_SETTING_PREFIX "RANGE is set too, and only one of the two can choose the steps";
    return sp_parse_schedule(value, &settings->schedule);
}

static const char *parse_marker(struct sp_settings *settings, const char *value)
{
    return sp_parse_markers(value, &settings->markers);
}

static const char *parse_every(struct sp_settings *settings, const char *value)
{
    return sp_parse_count(value, 1, LARGEST_EVERY, &settings->every);
}

static const char *parse_first(struct sp_settings *settings, const char *value)
{
    return sp_parse_count(value, 1, SP_LARGEST_STEP, &settings->first);
}

static const char *parse_warmup(struct sp_settings *settings, const char *value)
{
    return sp_parse_count(value, 0, SP_LARGEST_STEP, &settings->warmup);
}

static const char *parse_switch(const char *value, bool *on)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on", NULL};
    int index = 0;
    const char *problem = sp_parse_keyword(value, words, &index);
    *on = !problem && index % 2 == 1;
    return problem;
}

static const char *parse_discrete(struct sp_settings *settings, const char *value)
{
    const struct sp_marker_list *markers = &settings->markers;
    bool on = false;
    const char *problem = parse_switch(value, &on);
    settings->discrete_phases = on ? markers->by_style[SP_ENCLOSES_STEP]
                                   : sp_marker_match(markers, SP_MARKER_PROFILER, NULL, NULL);
    if (on && settings->discrete_phases == 0 && markers->count > 0)
        return "it needs a marker that has an exit, such as " SP_SETTING_PREFIX
               "MARKER=nvtx:GLOB or ray:GLOB";
    return problem;
}

const struct sp_tool_row sp_tool_rows[SP_TOOL_COUNT] = {
#define SP_TOOL(name, role, meaning) {#name, role, meaning},
#include "settings/tools.def"
};

static const char *parse_tool(struct sp_settings *settings, const char *value)
{
    for (settings->tool = 0; settings->tool < SP_TOOL_COUNT; settings->tool++) {
        const char *at = value;
        if (sp_take(&at, sp_tool_rows[settings->tool].name) && *at == '\0')
            return NULL;
    }
    settings->tool = 0;
#define SP_TOOL(name, role, meaning) "; " #name " " meaning
    return "there is no such tool"
#include "settings/tools.def"
        ;
}

static const char *parse_collect(struct sp_settings *settings, const char *value)
{
    return sp_parse_collect(value, &settings->omitted);
}

static const char *parse_ranks(struct sp_settings *settings, const char *value)
{
    return sp_parse_ranks(value, &settings->ranks);
}

static const char *parse_workers(struct sp_settings *settings, const char *value)
{
    return sp_parse_workers(value, &settings->workers);
}

static const char *parse_output(struct sp_settings *settings, const char *value)
{
    settings->output = value;
    return NULL;
}

static const char *parse_run(struct sp_settings *settings, const char *value)
{
    if (strchr(value, '/') || strcmp(value, ".") == 0 || strcmp(value, "..") == 0)
        return "it names one folder inside " SP_SETTING_PREFIX "OUTPUT, so it cannot be a path";
    if (strlen(value) > LONGEST_RUN)
        return "it is too long for a folder's name";
    settings->run = value;
    return NULL;
}

static const char *parse_watch(struct sp_settings *settings, const char *value)
{
    return parse_switch(value, &settings->watch);
}

static const char *parse_slow(struct sp_settings *settings, const char *value)
{
    bool on = false;
    if (!parse_switch(value, &on) && !on)
        return NULL;
    settings->watch = true;
    return sp_parse_slow(value, &settings->slow);
}

static const char *parse_hang(struct sp_settings *settings, const char *value)
{
    return sp_parse_time(value, &settings->hang_ns);
}

static const char *parse_cooldown(struct sp_settings *settings, const char *value)
{
    const char *problem = sp_parse_time(value, &settings->cooldown_ns);
    return problem == sp_not_zero ? NULL : problem;
}

static const char *parse_quota_mb(struct sp_settings *settings, const char *value)
{
    return sp_parse_amount(value, 1000000, &settings->quota_bytes);
}

static const char *parse_detach(struct sp_settings *settings, const char *value)
{
    static const char *const words[] = {"auto", "always", "never", NULL};
    int index = 0;
    const char *problem = sp_parse_keyword(value, words, &index);
    if (!problem)
        settings->detach = (enum sp_detach)index;
    return problem;
}

static const char *parse_cupti(struct sp_settings *settings, const char *value)
{
    settings->cupti = value;
    return NULL;
}

static const char *parse_max_mb(struct sp_settings *settings, const char *value)
{
    return sp_parse_amount(value, 1000000, &settings->max_bytes);
}

static const char *parse_max_seconds(struct sp_settings *settings, const char *value)
{
    return sp_parse_amount(value, SP_SECOND, &settings->max_ns);
}

static const char *parse_log(struct sp_settings *settings, const char *value)
{
    static const char *const words[] = {"quiet", "info", "debug", NULL};
    int index = 0;
    const char *problem = sp_parse_keyword(value, words, &index);
    if (!problem)
        settings->log = (enum sp_log_level)index;
    return problem;
}

/* The command's flags and help come from this table, and a test holds docs/settings.md to it. */
static const struct sp_setting_row table[SP_SETTING_COUNT] = {
    {"RANGE", parse_range, NULL, "3:5", "captures steps 3 and 4", "STEPS",
     "the steps to capture, counted from 1, with the end excluded"},
    {"SCHEDULE", parse_schedule, NULL, "wait=8,warmup=1,active=2,repeat=1",
     "captures steps 10 and 11", "SCHEDULE",
     "the steps to capture, in the terms of torch.profiler.schedule"},
    {"MARKER", parse_marker, "auto", "nvtx:train_step*", "starts a step at each such range",
     "MARKER", "what a step is"},
    {"EVERY", parse_every, "1", "4", "makes one step of four marker hits", "N",
     "marker hits per step"},
    {"FIRST", parse_first, "1", "1001", "numbers a resumed job's steps from 1001", "N",
     "the number of the first step"},
    {"WARMUP", parse_warmup, "1", "2", "turns CUPTI on two steps before each range", "N",
     "steps that are recorded and discarded before each range"},
    {"DISCRETE", parse_discrete, "0", "1", "captures each NVTX step from entry to exit", "0|1",
     "capture each step from its marker's entry to its exit, in a file of its own"},
    {"TOOL", parse_tool, "cupti", "host", "never loads CUPTI", "TOOL", "what records a window"},
    {"COLLECT", parse_collect, NULL, "+memory,-python", "adds allocations and drops Python stacks",
     "LIST", "what to add to a trace or leave out of it, with commas between"},
    {"RANKS", parse_ranks, "all", "0,8-15", "profiles ranks 0 and 8 to 15", "RANKS",
     "the ranks to profile"},
    {"WORKERS", parse_workers, "all", "*policy*,*vllm*", "profiles those Ray actors", "GLOBS",
     "the Ray actors or process titles to profile"},
    {"OUTPUT", parse_output, "stepprof-out", "/tmp/profiles", "writes there", "FOLDER",
     "the folder for runs"},
    {"RUN", parse_run, NULL, "baseline", "names the run's folder", "NAME",
     "the name of this run's folder"},
    {"WATCH", parse_watch, "0", "1", "keeps the ledger for the whole job; 0 does not", "0|1",
     "keep the ledger for the whole job, for 'stepprof top' and 'stepprof capture'"},
    {"SLOW", parse_slow, NULL, "2x", "looks into steps twice as long as usual; 500ms sets a time",
     "LIMIT", "keep evidence of hangs, and of steps slower than a factor or a time"},
    {"HANG", parse_hang, "30s", "5min", "takes a CUDA call of five minutes for a hang", "TIME",
     "under SLOW, how long a CUDA call may take"},
    {"COOLDOWN", parse_cooldown, "60s", "10min", "saves a slow step at most every ten minutes",
     "TIME", "under SLOW, the pause after a slow step is saved"},
    {"QUOTA_MB", parse_quota_mb, "200", "50", "stops saving slow steps and hangs at 50 MB", "MB",
     "under SLOW, the disk that one process may fill"},
    {"DETACH", parse_detach, "auto", "always", "finalises CUPTI; the others are auto and never",
     "auto|always|never", "whether to finalise CUPTI after the last window"},
    {"CUPTI", parse_cupti, NULL, "/usr/local/cuda/lib64", "loads CUPTI from there", "PATH",
     "the CUPTI to load, as a file or folder"},
    {"MAX_MB", parse_max_mb, "500", "100", "cuts a window at 100 MB, uncompressed", "MB",
     "the cap on a window's uncompressed size"},
    {"MAX_SECONDS", parse_max_seconds, "600", "30", "cuts a window after 30 seconds", "SECONDS",
     "the cap on a window's length"},
    {"LOG", parse_log, "info", "debug", "says more; the others are quiet and info",
     "quiet|info|debug", "how much is said on stderr"},
};

const struct sp_setting_row *sp_setting_row(enum sp_setting setting)
{
    return &table[setting];
}

const char *sp_setting_name(enum sp_setting setting)
{
    return table[setting].name;
}

/* Without the spaces, quotes and CR that env files and nested shells leave; NULL if empty. */
static char *trimmed_copy(const char *value)
{
    static const char clutter[] = " \t\r\n\"'";
    value += strspn(value, clutter);
    size_t length = strlen(value);
    while (length > 0 && strchr(clutter, value[length - 1]))
        length--;
    return length ? sp_allocated(strndup(value, length)) : NULL;
}

static void complain_of_name(struct sp_text *complaints, const char *entry, size_t length)
{
    const char *typed = entry + strlen(SP_SETTING_PREFIX);
    struct sp_spelling spelling = {.typed = typed, .length = length};
    for (size_t i = 0; i < SP_SETTING_COUNT; i++)
        sp_spelling_offer(&spelling, table[i].name);
    const char *closest = spelling.closest;
    sp_text_excerpt(complaints, entry, EXCERPT);
    sp_text_add(complaints, " is ignored: there is no such setting. ");
    if (closest) {
        sp_text_format(complaints, "Did you mean " SP_SETTING_PREFIX "%s?\n", closest);
        return;
    }
    sp_text_add(complaints, "The settings are");
    for (size_t i = 0; i < SP_SETTING_COUNT; i++)
        sp_text_format(complaints, " %s%s", table[i].name, i + 1 < SP_SETTING_COUNT ? "," : ".\n");
}

static void take_entry(struct sp_settings *settings, const char *entry)
{
    size_t prefix = strlen(SP_SETTING_PREFIX);
    if (strncasecmp(entry, SP_SETTING_PREFIX, prefix) != 0 || !strchr(entry, '='))
        return;
    size_t length = strcspn(entry + prefix, "=");
    char *value = trimmed_copy(entry + prefix + length + 1);
    if (!value)
        return;
    for (size_t i = 0; i < SP_SETTING_COUNT; i++) {
        if (strncmp(entry, SP_SETTING_PREFIX, prefix) == 0 && strlen(table[i].name) == length &&
            strncmp(entry + prefix, table[i].name, length) == 0) {
            free(settings->given[i]);
            settings->given[i] = value;
            return;
        }
    }
    free(value);
    complain_of_name(&settings->complaints, entry, length);
}

/* Returns whether there is no problem. */
static bool accept(struct sp_settings *settings, enum sp_setting setting, const char *problem)
{
    if (!problem)
        return true;
    const char *name = table[setting].name;
    sp_text_format(&settings->complaints, SP_SETTING_PREFIX "%s=", name);
    sp_text_excerpt(&settings->complaints, settings->given[setting], EXCERPT);
    sp_text_format(&settings->complaints,
                   " is not valid: %s. For example, " SP_SETTING_PREFIX "%s=%s %s." SP_RUNS_ON "\n",
                   problem, name, table[setting].example, table[setting].meaning);
    return false;
}

static bool parse_setting(struct sp_settings *settings, enum sp_setting setting)
{
    if (table[setting].fallback)
        table[setting].parse(settings, table[setting].fallback);
    const char *value = settings->given[setting];
    if (value && strlen(value) > LONGEST_VALUE)
        return accept(settings, setting, "it is too long");
    return !value || accept(settings, setting, table[setting].parse(settings, value));
}

static const char *check_phases(const struct sp_settings *settings, unsigned phases)
{
    if (phases & settings->markers.phases)
        return NULL;
    if (phases == SP_UNNAMED_PHASES)
        return "it applies to the phases loop and train, but " SP_SETTING_PREFIX
               "MARKER counts only eval, whose steps are chosen by a range such as eval=2:4";
    return "it names a phase that " SP_SETTING_PREFIX "MARKER does not count. A marker other than "
           "auto counts loop, unless it is named, as in 'train=nvtx:fit*;eval=nvtx:val*'";
}

/* For values that are each good alone. */
static bool check_agreement(struct sp_settings *settings)
{
    SP_VEC_EACH (range, &settings->ranges) {
        if (!accept(settings, SP_SETTING_RANGE, check_phases(settings, range->phases)))
            return false;
    }
    if (sp_has_schedule(settings) &&
        !accept(settings, SP_SETTING_SCHEDULE, check_phases(settings, SP_UNNAMED_PHASES)))
        return false;
    bool both_switch =
        sp_is_gating(settings) && sp_has_marker(&settings->markers, SP_MARKER_PROFILER);
    return !both_switch || accept(settings, SP_SETTING_TOOL,
                                  "with " SP_SETTING_PREFIX "MARKER=profiler, the program itself "
                                  "starts and stops that tool, at every step");
}

static void take_warmup_from_schedule(struct sp_settings *settings)
{
    if (settings->given[SP_SETTING_WARMUP] && settings->warmup != settings->schedule.warmup)
        sp_text_add(&settings->complaints,
                    SP_SETTING_PREFIX "WARMUP is ignored: with " SP_SETTING_PREFIX
                                      "SCHEDULE, its warmup=N says how many steps warm up.\n");
    settings->warmup = settings->schedule.warmup;
}

void sp_settings_read(struct sp_settings *settings, char *const *environment)
{
    *settings = (struct sp_settings){.omitted = sp_omitted_by_default};
    for (; environment && *environment; environment++)
        take_entry(settings, *environment);

    bool wanted = settings->given[SP_SETTING_RANGE] || settings->given[SP_SETTING_SCHEDULE] ||
                  settings->given[SP_SETTING_WATCH] || settings->given[SP_SETTING_SLOW];
    bool good = true;
    for (int setting = 0; setting < SP_SETTING_COUNT && wanted; setting++)
        good = parse_setting(settings, (enum sp_setting)setting) && good;
    good = good && check_agreement(settings);
    if (good && sp_has_schedule(settings))
        take_warmup_from_schedule(settings);
    if (settings->given[SP_SETTING_HANG] && !settings->given[SP_SETTING_SLOW])
        sp_text_add(&settings->complaints, SP_SETTING_PREFIX
                    "HANG is ignored: hangs are watched for only with " SP_SETTING_PREFIX
                    "SLOW set, as in 2x.\n");
    settings->armed =
        good && (settings->ranges.count > 0 || sp_has_schedule(settings) || settings->watch);
}

void sp_settings_free(struct sp_settings *settings)
{
    for (size_t i = 0; i < SP_SETTING_COUNT; i++)
        free(settings->given[i]);
    SP_VEC_FREE(&settings->ranges);
    sp_marker_list_free(&settings->markers);
    sp_text_free(&settings->complaints);
    *settings = (struct sp_settings){0};
}
