#include "cli/job/job.h"
#include "cli/job/preload.h"
#include "cli/job/srun.h"
#include "cli/library.h"
#include "cli/message.h"
#include "cli/paths.h"
#include "cli/quote.h"
#include "collect/tool.h"

#include <stdio.h>

static void write_for_sh(struct sp_text *out, const sp_variables *variables)
{
    SP_VEC_EACH (variable, variables)
        sp_text_format(out, "export %s=%s\n", variable->name, sp_quote_for_sh(variable->value));
}

static void write_for_fish(struct sp_text *out, const sp_variables *variables)
{
    /* With semicolons, it survives eval, which joins the lines. */
    SP_VEC_EACH (variable, variables)
        sp_text_format(out, "set -gx %s %s;\n", variable->name, sp_quote_for_fish(variable->value));
}

static void write_for_ray(struct sp_text *out, const sp_variables *variables)
{
    sp_text_add(out, "{\"env_vars\": {");
    SP_VEC_EACH (variable, variables) {
        if (!sp_is_utf8(variable->value))
            sp_refuse("JSON cannot hold %s, which is not UTF-8", variable->name);
        if (strchr(variable->value, '$'))
            sp_warn("Ray will expand the $ in %s, if a variable's name follows", variable->name);
        sp_text_format(out, "%s\"%s\": ", variable == variables->items ? "" : ", ", variable->name);
        sp_text_json(out, variable->value);
    }
    sp_text_add(out, "}}\n");
}

static void write_env_file(struct sp_text *out, const sp_variables *variables)
{
    SP_VEC_EACH (variable, variables) {
        if (strchr(variable->value, '\n'))
            sp_refuse("an env file cannot hold the newline in %s", variable->name);
        sp_text_format(out, "%s=%s\n", variable->name, variable->value);
    }
}

static const struct {
    const char *name;
    void (*write)(struct sp_text *out, const sp_variables *variables);
} formats[] = {
    {"shell", write_for_sh}, {"fish", write_for_fish},     {"srun", sp_srun_write_export},
    {"ray", write_for_ray},  {"env-file", write_env_file},
};

static const char *format_names(void)
{
    sp_words names = {0};
    for (size_t i = 0; i < SP_COUNT(formats); i++)
        sp_words_add(&names, formats[i].name);
    return sp_join(&names, "|");
}

static const char *library_for(const struct sp_invocation *invocation)
{
    const char *chosen = sp_option_value(&invocation->options, "library");
    if (!chosen || !*chosen)
        return sp_library_path();
    return strchr(chosen, '/') ? sp_absolute_path(chosen) : chosen;
}

static void advise(const struct sp_settings *settings)
{
    sp_remarks clashes = {0};
    sp_preload_check(&clashes);
    sp_remarks_warn(&clashes);
    if (settings->log == SP_LOG_QUIET)
        return;
    if (!settings->armed)
        sp_say("no steps are chosen, so the library will stay idle. " SP_HOW_TO_CHOOSE_STEPS);
    else if (sp_is_gating(settings))
        sp_say("run the job under: %s", sp_tool(settings)->gated->usage);
}

static enum sp_status print_variables(const struct sp_invocation *invocation)
{
    struct sp_job job;
    sp_remarks remarks = {0};
    sp_job_read(&job, invocation, &remarks);
    sp_job_equip(&job, library_for(invocation), &remarks);
    sp_remarks_enforce(&remarks);
    advise(&job.settings);

    /* All or nothing, since a shell would evaluate half of it. */
    struct sp_text out = {0};
    for (size_t i = 0; i < SP_COUNT(formats); i++) {
        if (strcmp(formats[i].name, sp_option_value(&invocation->options, "format")) == 0)
            formats[i].write(&out, &job.variables);
    }
    (void)fputs(sp_keep(&out), stdout);
    return SP_STATUS_OK;
}

const struct sp_command sp_command_env = {
    .name = "env",
    .summary = "print the variables for a shell, srun, Ray or a container",
    .description =
        "Prints the variables that run would set, for jobs that something else starts. They "
        "include the settings and preloads that are already in the environment.\n"
        "When steps are chosen it adds companions, such as NeMo-RL's RAY_LOG_SYNC_FREQUENCY=20, "
        "unless they are set. With a bad setting it prints nothing.",
    .options =
        (const struct sp_option[]){
            {.name = "format",
             .argument = "FORMAT",
             .summary = "who will read them",
             .fallback = "shell",
             .list_choices = format_names},
            {.name = "library",
             .argument = "PATH",
             .summary = "the library's path where the job runs, if it is not the one here"},
            {0},
        },
    .examples =
        (const struct sp_example[]){
            {"For everything that this shell starts", "eval \"$(stepprof env --range 3:5)\""},
            {"For a Slurm job step",
             "srun \"$(stepprof env --format srun --range 3:5)\" python train.py"},
            {"For a Ray job",
             "ray job submit --runtime-env-json \"$(stepprof env --format ray --range 3:5)\" ..."},
            {0},
        },
    .takes_settings = true,
    .run = print_variables,
};
