#include "cli/command.h"
#include "cli/interruption.h"
#include "cli/message.h"
#include "cli/recover/recovery.h"

#include <signal.h>

static enum sp_status recover_all(const struct sp_invocation *invocation)
{
    const char *force = sp_option_value(&invocation->options, "force");
    struct sp_recovery_options options = {
        .into = sp_option_value(&invocation->options, "into"),
        .force = force && strcmp(force, "0") != 0,
    };
    if (force && !sp_is_choice("0|1", force))
        sp_refuse("--force=%s is not valid: it takes no value, 0 or 1", sp_shown(force));
    if (options.into && !*options.into)
        sp_refuse("--into needs a folder");

    sp_runs runs = {0};
    bool succeeded = true;
    if (invocation->operands.count == 0)
        sp_runs_add_newest(&runs);
    SP_VEC_EACH (operand, &invocation->operands)
        succeeded &= sp_runs_add_operand(&runs, *operand);
    if (runs.count == 0)
        sp_say("nothing to recover: there is no partial file");

    (void)signal(SIGXFSZ, SIG_IGN);
    sp_interruptions_defer();
    SP_VEC_EACH (run, &runs) {
        SP_VEC_EACH (name, &run->partials) {
            succeeded &= sp_recover(run, *name, &options);
            sp_interruptions_obey();
        }
    }
    SP_VEC_FREE(&runs);
    return succeeded ? SP_STATUS_OK : SP_STATUS_FAILED;
}

const struct sp_command sp_command_recover = {
    .name = "recover",
    .summary = "turn what a killed job left into traces",
    .description =
        "A process that is killed inside a window leaves a .partial file in its run's folder. This "
        "makes a trace of each, marked incomplete, where a finished one would be, and prints its "
        "path. Nothing is overwritten, and running it again does no harm.\n"
        "An operand is a run's folder or name, a folder of runs, or a .partial file. The default "
        "is the newest run in PROFILE_STEP_OUTPUT, or else in stepprof-out. The status is 1 if a "
        "file gave no trace.",
    .options =
        (const struct sp_option[]){
            {.name = "into",
             .argument = "FOLDER",
             .summary = "write to this output folder, and change nothing in the run's own"},
            {.name = "force", .summary = "also copy windows that are still being written"},
            {0},
        },
    .examples =
        (const struct sp_example[]){
            {"After a job was killed", "stepprof recover"},
            {"From a folder that is read-only",
             "stepprof recover /archive/profiles/slurm-4242.0 --into ~/profiles"},
            {0},
        },
    .operands = SP_PATHS,
    .operand_usage = "[RUN|OUTPUT|FILE...]",
    .run = recover_all,
};
