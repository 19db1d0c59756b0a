#include "cli/recover/runs.h"

#include "cli/message.h"
#include "cli/paths.h"
#include "cli/quote.h"

#include <errno.h>
#include <sys/stat.h>

static void add(sp_runs *runs, const struct sp_run *run)
{
    if (run->partials.count > 0 && !SP_VEC_PUSH(runs, *run))
        sp_out_of_memory();
}

/* A run's folder, or a folder of runs. */
static bool add_folder(sp_runs *runs, const char *path)
{
    struct sp_run top = sp_run_at(path);
    add(runs, &top);
    bool is_read = true;
    SP_VEC_EACH (name, &top.names) {
        struct sp_run run = sp_run_in(path, *name);
        is_read &= !sp_run_is_unread(&run, sp_run_list(&run));
        add(runs, &run);
    }
    return is_read;
}

static void add_file(sp_runs *runs, const char *path)
{
    if (!sp_has_suffix(path, ".partial"))
        sp_refuse("%s is not a .partial file, a run's folder or an output folder", sp_shown(path));
    struct sp_run run = sp_run_at(sp_folder_of(path));
    run.partials = (sp_words){0};
    sp_words_add(&run.partials, sp_file_name(path));
    add(runs, &run);
}

bool sp_runs_add_operand(sp_runs *runs, const char *operand)
{
    struct stat status;
    if (stat(operand, &status) != 0) {
        struct sp_run run = sp_run_named(operand, errno);
        add(runs, &run);
    } else if (S_ISDIR(status.st_mode)) {
        return add_folder(runs, operand);
    } else {
        add_file(runs, operand);
    }
    return true;
}

void sp_runs_add_newest(sp_runs *runs)
{
    struct sp_run output = sp_run_default_output("recover");
    sp_runs all = sp_runs_in(&output);
    struct sp_run newest = sp_runs_newest(&all, output.path);
    size_t partials = 0;
    SP_VEC_EACH (run, &all)
        partials += run->partials.count;
    if (partials > newest.partials.count)
        sp_say("older runs have partial files. For all of them: stepprof recover %s",
               sp_shown(sp_quote_for_sh(output.path)));
    add(runs, &newest);
    SP_VEC_FREE(&all);
}
