#include "cli/job/job.h"

#include "base/env.h"
#include "cli/job/preload.h"
#include "cli/paths.h"

#define REMEDY_START ". For example, "

/* Other programs' variables that a profiled job is better off with. The user's own stand. */
static const struct sp_variable companions[] = {
    /* NeMo-RL's cluster script copies Ray's logs, where traces land, only if this is set. */
    {"RAY_LOG_SYNC_FREQUENCY", "20"},
};

static void parse(struct sp_settings *settings, const sp_variables *flags)
{
    /* The library parses nothing unless it may be armed. An entry that follows overrides this. */
    sp_words entries = {0};
    sp_words_add(&entries, SP_SETTING_PREFIX "WATCH=0");
    sp_words environment = sp_environment_with(flags);
    SP_VEC_EACH (entry, &environment)
        sp_words_add(&entries, *entry);
    sp_settings_read(settings, (char *const *)entries.items);
}

/* The library's message, with flags in place of the variables that the user has not set. */
static const char *in_terms_of_flags(const char *message, const sp_options *options)
{
    SP_VEC_EACH (option, options) {
        if (!option->variable || (!option->value && sp_env_get(option->variable)))
            continue;
        for (const char *after = "= ,"; *after; after++)
            message = sp_replaced(message, sp_format("%s%c", option->variable, *after),
                                  sp_format("--%s%c", option->name, *after));
    }
    return message;
}

static void add_complaint(sp_remarks *remarks, const char *line, const sp_options *options)
{
    bool is_fatal = strstr(line, SP_RUNS_ON);
    line = in_terms_of_flags(sp_replaced(line, SP_RUNS_ON, ""), options);
    const char *remedy = strstr(line, is_fatal ? REMEDY_START : ". ");
    enum sp_verdict verdict = is_fatal ? SP_BAD : SP_DOUBTFUL;
    if (remedy)
        sp_remark(remarks, verdict, remedy + 2, "%.*s", (int)(remedy - line), line);
    else
        sp_remark(remarks, verdict, "Leave it out.", "%.*s", (int)strlen(line) - 1, line);
}

/* Paths are made absolute, since the job may change folder before it uses CUDA. */
static const char *flag_value(const struct sp_option *option)
{
    const char *value = option->value;
    bool is_left_to_trim = strchr(" \t\"'", *value);
    /* The library expands that one itself, on the job's machine. */
    bool is_output_at_home = sp_option_takes_folder(option) && sp_starts_with(value, "~/");
    return sp_option_takes_path(option) && !is_left_to_trim && !is_output_at_home
               ? sp_absolute_path(value)
               : value;
}

void sp_job_read(struct sp_job *job, const struct sp_invocation *invocation, sp_remarks *remarks)
{
    sp_variables flags = {0};
    SP_VEC_EACH (option, &invocation->options) {
        if (option->variable && option->value)
            sp_variables_set(&flags, option->variable, flag_value(option));
    }
    *job = (struct sp_job){0};
    parse(&job->settings, &flags);
    sp_words complaints = sp_split(sp_text_string(&job->settings.complaints), "\n");
    SP_VEC_EACH (line, &complaints)
        add_complaint(remarks, *line, &invocation->options);

    for (int setting = 0; setting < SP_SETTING_COUNT; setting++) {
        const char *name = sp_format(SP_SETTING_PREFIX "%s", sp_setting_name(setting));
        const char *flag = sp_variables_get(&flags, name);
        const char *given = job->settings.given[setting];
        if (flag || sp_env_get(name))
            sp_variables_set(&job->variables, name, given && !(flag && !*flag) ? given : "");
    }
}

void sp_job_equip(struct sp_job *job, const char *library, sp_remarks *remarks)
{
    sp_preload_add(&job->variables, library, remarks);
    for (size_t i = 0; job->settings.armed && i < SP_COUNT(companions); i++) {
        if (!getenv(companions[i].name))
            sp_variables_set(&job->variables, companions[i].name, companions[i].value);
    }
}
