#include "cli/job/executable.h"
#include "cli/job/gated_tool.h"
#include "cli/job/job.h"
#include "cli/job/output_folder.h"
#include "cli/job/preload.h"
#include "cli/library.h"
#include "cli/message.h"
#include "cli/paths.h"
#include "cli/quote.h"
#include "trace/secrets.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static enum sp_status cannot_run(const char *name, int error)
{
    if (error == ENOENT && sp_is_file(name) && !strchr(name, '/'))
        sp_say("%s is not on PATH. Did you mean ./%s?", sp_shown(name), sp_shown(name));
    else if (error == ENOENT && sp_is_file(name))
        sp_say("cannot run %s: its interpreter was not found", sp_shown(name));
    else if (error == ENOENT && strchr(name, '='))
        sp_say("cannot run %s. To set a variable, put it before 'stepprof'.", sp_shown(name));
    else
        sp_say("cannot run %s: %s", sp_shown(name),
               error == ENOENT ? "command not found" : strerror(error));
    return error == ENOENT ? SP_STATUS_NOT_FOUND : SP_STATUS_CANNOT_RUN;
}

/* So that a script can pass --range "$STEPS" whether or not this run is to be profiled. */
static bool is_switched_off(const struct sp_invocation *invocation)
{
    SP_VEC_EACH (option, &invocation->options) {
        if (sp_is_choice("range|schedule|watch|slow", option->name) &&
            (option->value || getenv(option->variable)))
            return true;
    }
    return false;
}

static void check_target(struct sp_job *job, const char *path, sp_remarks *remarks)
{
    struct sp_executable target = sp_executable_read(path);
    const char *name = sp_shown(target.path);
    if (target.is_static)
        sp_remark(remarks, SP_DOUBTFUL, "Only the programs that it starts can be profiled.",
                  "%s is statically linked, so no library can be preloaded into it", name);
    if (target.is_foreign)
        sp_remark(remarks, SP_DOUBTFUL, "Use a build of stepprof that matches it.",
                  "%s is built for another CPU or C library, and cannot load " SP_LIBRARY_NAME,
                  name);
    if (target.privilege)
        sp_remark(remarks, SP_DOUBTFUL,
                  "Put stepprof after it, as in 'sudo stepprof run ...', or run a plain copy.",
                  "%s %s, and where that raises its privileges the loader drops LD_PRELOAD", name,
                  target.privilege);

    SP_VEC_EACH (library, &target.needed) {
        /* Or ASan would abort, on finding any preload ahead of it. Later options win. */
        const char *options = getenv("ASAN_OPTIONS");
        if (sp_is_asan(*library))
            sp_variables_set(&job->variables, "ASAN_OPTIONS",
                             sp_format("verify_asan_link_order=0:%s", options ? options : ""));
    }
}

static void check_machine(const struct sp_settings *settings, sp_remarks *remarks)
{
    /* The default is not the user's choice, and a job that changes folder will not use it. */
    sp_output_folder_check(settings, settings->given[SP_SETTING_OUTPUT] ? SP_BAD : SP_DOUBTFUL,
                           remarks);
    if (settings->cupti && access(settings->cupti, F_OK) != 0)
        sp_remark(remarks, SP_BAD, "Give --cupti the library's file or folder, or leave it out.",
                  "there is no CUPTI at %s: %s", sp_shown(settings->cupti), strerror(errno));
    sp_preload_check(remarks);
}

/* Returns the words to put before the job's. */
static sp_words prepare(struct sp_job *job, const struct sp_invocation *invocation,
                        const char *path)
{
    const struct sp_settings *settings = &job->settings;
    const char *tool_options = sp_option_value(&invocation->options, "tool-options");
    if (tool_options && !sp_is_gating(settings))
        sp_refuse("--tool-options needs a tool that is a program, as in --tool nsys");

    sp_remarks remarks = {0};
    sp_job_equip(job, sp_library_path(), &remarks);
    check_machine(settings, &remarks);
    check_target(job, path, &remarks);
    const char *tool =
        sp_gated_tool_is_wanted(settings) ? sp_gated_tool_find(settings, &remarks) : NULL;
    sp_remarks_enforce(&remarks);
    return tool ? sp_gated_tool_command(settings, tool, tool_options) : (sp_words){0};
}

static void show(const sp_variables *variables, const sp_words *command)
{
    sp_words words = {0};
    SP_VEC_EACH (variable, variables)
        sp_words_add(&words, sp_format("%s=%s", variable->name, sp_quote_for_sh(variable->value)));
    SP_VEC_EACH (word, command)
        sp_words_add(&words, sp_quote_for_sh(*word));
    /* Job logs are shared as ledgers are. */
    char *line = (char *)sp_format("%s", sp_join(&words, " "));
    struct sp_text masked = {0};
    sp_secrets_add_command(&masked, 1, &line, 2 * strlen(line));
    sp_say("running %s", sp_keep(&masked));
}

static enum sp_status run_job(const struct sp_invocation *invocation)
{
    struct sp_job job;
    sp_remarks remarks = {0};
    sp_job_read(&job, invocation, &remarks);
    sp_remarks_enforce(&remarks);
    if (invocation->operands.count == 0)
        sp_refuse("run needs a command, as in: stepprof run --range 3:5 -- python train.py");
    if (!job.settings.armed && !is_switched_off(invocation))
        sp_refuse("no steps are chosen. " SP_HOW_TO_CHOOSE_STEPS " They go before the command.");
    const char *path = sp_find_program(invocation->operands.items[0]);
    if (!path)
        return cannot_run(invocation->operands.items[0], errno);

    sp_words command = {0};
    if (job.settings.armed)
        command = prepare(&job, invocation, path);
    else if (job.settings.log != SP_LOG_QUIET)
        sp_say("no steps are chosen, so the program runs unprofiled");
    path = command.count > 0 ? command.items[0] : path;
    for (size_t i = 0; i < invocation->operands.count; i++)
        sp_words_add(&command, invocation->operands.items[i]);
    if (job.settings.log == SP_LOG_DEBUG)
        show(&job.variables, &command);

    /* With no parent of ours in between, its pid, signals and exit status are its own. */
    execvpe(path, (char *const *)command.items,
            (char *const *)sp_environment_with(&job.variables).items);
    return cannot_run(path, errno);
}

const struct sp_command sp_command_run = {
    .name = "run",
    .summary = "profile a program",
    .description =
        "Runs COMMAND with the library preloaded and the settings in its environment. stepprof "
        "becomes the command, so signals and the exit status are the command's own, and the "
        "processes that it starts are profiled too. Other preloads are kept.\n"
        "A bad setting is refused before the job starts, with status 125. With a tool that is a "
        "program of its own, such as nsys, that program is started around the command, and writes "
        "its report in the run's folder.",
    .options =
        (const struct sp_option[]){
            {.name = "tool-options",
             .argument = "WORDS",
             .summary = "more options for that tool, split at spaces, as in "
                        "--tool-options='--set full'"},
            {0},
        },
    .examples =
        (const struct sp_example[]){
            {"Trace steps 10 to 12", "stepprof run --range 10:13 -- python train.py"},
            {"Say what a step is, and record it with Nsight Systems",
             "stepprof run --range 5 --marker 'nvtx:train*' --tool nsys -- ./trainer"},
            {0},
        },
    .takes_settings = true,
    .operands = SP_COMMAND_LINE,
    .operand_usage = "[--] COMMAND [ARGUMENT...]",
    .run = run_job,
};
