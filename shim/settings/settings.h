/* The PROFILE_STEP_* settings, parsed. */
#ifndef SP_SETTINGS_SETTINGS_H
#define SP_SETTINGS_SETTINGS_H

#include "base/collectable.h"
#include "base/log.h"
#include "base/phase.h"
#include "base/text.h"
#include "base/vec.h"
#include "settings/marker.h"

#define SP_SETTING_PREFIX "PROFILE_STEP_"
/* Ends each complaint that keeps the library unarmed. */
#define SP_RUNS_ON " The program runs on, unprofiled."
#define SP_OPEN_END UINT64_MAX
/* What a schedule applies to, and a range that names no phase. */
#define SP_UNNAMED_PHASES (1U << SP_PHASE_LOOP | 1U << SP_PHASE_TRAIN)

struct sp_range {
    unsigned phases;     /* a bit per enum sp_phase */
    uint64_t first, end; /* `end` is excluded, or SP_OPEN_END */
};

/* The parameters of torch.profiler.schedule. */
struct sp_schedule {
    uint64_t wait, warmup, active, repeat, skip_first;
    bool skip_first_wait;
};

static inline uint64_t sp_schedule_period(const struct sp_schedule *schedule)
{
    return schedule->wait + schedule->warmup + schedule->active;
}

/* A step is slow at that share of the usual one, or at that length. At most one is set. */
struct sp_slow_rule {
    uint64_t percent, limit_ns;
};

enum sp_tool_id {
#define SP_TOOL(name, ...) SP_TOOL_ID_##name,
#include "settings/tools.def"
    SP_TOOL_COUNT
};

enum sp_tool_role {
    SP_TOOL_TRACES,   /* we write the trace */
    SP_TOOL_IS_GATED, /* another program does, and we tell it when */
};

struct sp_tool_row {
    const char *name;
    enum sp_tool_role role;
    const char *meaning;
};

extern SP_HIDDEN const struct sp_tool_row sp_tool_rows[SP_TOOL_COUNT];

extern SP_HIDDEN const unsigned sp_omitted_by_default;

enum sp_detach {
    SP_DETACH_AUTO,
    SP_DETACH_ALWAYS,
    SP_DETACH_NEVER
};

/* In the order of the table in settings.c. */
enum sp_setting {
    SP_SETTING_RANGE,
    SP_SETTING_SCHEDULE,
    SP_SETTING_MARKER,
    SP_SETTING_EVERY,
    SP_SETTING_FIRST,
    SP_SETTING_WARMUP,
    SP_SETTING_DISCRETE,
    SP_SETTING_TOOL,
    SP_SETTING_COLLECT,
    SP_SETTING_RANKS,
    SP_SETTING_WORKERS,
    SP_SETTING_OUTPUT,
    SP_SETTING_RUN,
    SP_SETTING_WATCH,
    SP_SETTING_SLOW,
    SP_SETTING_HANG,
    SP_SETTING_COOLDOWN,
    SP_SETTING_QUOTA_MB,
    SP_SETTING_DETACH,
    SP_SETTING_CUPTI,
    SP_SETTING_MAX_MB,
    SP_SETTING_MAX_SECONDS,
    SP_SETTING_LOG,
    SP_SETTING_COUNT
};

typedef SP_VEC(struct sp_range) sp_ranges;

struct sp_settings {
    sp_ranges ranges;            /* sorted by first step; no step is in two of them */
    struct sp_schedule schedule; /* all zeros if there is none, as there is with ranges */
    struct sp_marker_list markers;
    uint64_t every, first;
    uint64_t warmup;          /* the schedule's, if there is one */
    unsigned discrete_phases; /* their steps are captured from entry to exit, a window each */
    enum sp_tool_id tool;
    unsigned omitted;                 /* what COLLECT leaves out: a bit per enum sp_collectable */
    const char *ranks, *workers;      /* NULL for all */
    const char *output, *run, *cupti; /* `run` and `cupti` may be NULL */
    bool watch;                       /* also under SLOW */
    struct sp_slow_rule slow;
    uint64_t hang_ns, cooldown_ns, quota_bytes;
    enum sp_detach detach;
    uint64_t max_bytes, max_ns;
    enum sp_log_level log;

    bool armed;                    /* there is something to do, and every value is good */
    char *given[SP_SETTING_COUNT]; /* each value as set, trimmed, or NULL; owns the strings above */
    struct sp_text complaints;     /* a line for each bad value or unknown name */
};

static inline bool sp_has_schedule(const struct sp_settings *settings)
{
    return settings->schedule.active > 0;
}

static inline bool sp_keeps_evidence(const struct sp_settings *settings)
{
    return settings->slow.percent > 0 || settings->slow.limit_ns > 0;
}

static inline bool sp_is_gating(const struct sp_settings *settings)
{
    return sp_tool_rows[settings->tool].role == SP_TOOL_IS_GATED;
}

static inline bool sp_collects(const struct sp_settings *settings, enum sp_collectable what)
{
    return !sp_is_omitted(settings->omitted, what);
}

/* Reads `environment`, a NULL-terminated array of NAME=VALUE, and keeps no pointer into it. */
void sp_settings_read(struct sp_settings *settings, char *const *environment);
void sp_settings_free(struct sp_settings *settings);

struct sp_setting_row {
    const char *name;
    const char *(*parse)(struct sp_settings *settings, const char *value);
    const char *fallback; /* the default, parsed like any value */
    const char *example;
    const char *meaning; /* of the example */
    /* For help: a word in capitals, or the choices, as in a|b. FOLDER and PATH are completed. */
    const char *argument;
    const char *summary;
};

const struct sp_setting_row *sp_setting_row(enum sp_setting setting);
/* Without the prefix. */
const char *sp_setting_name(enum sp_setting setting);

/* The range as a user would write it. */
void sp_text_range(struct sp_text *text, const struct sp_range *range);

#endif
