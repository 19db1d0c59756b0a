#include "cli/doctor/visit.h"

#include "cli/job/preload.h"
#include "cli/library.h"
#include "cli/paths.h"

static struct sp_child run_unprofiled(const struct sp_visit *visit, const sp_words *command,
                                      const sp_variables *variables)
{
    sp_variables all = {0};
    sp_words others = sp_other_preloads();
    sp_variables_set(&all, "LD_PRELOAD", sp_join(&others, ":"));
    SP_VEC_EACH (setting, &visit->job.variables)
        sp_variables_set(&all, setting->name, "");
    SP_VEC_EACH (variable, variables)
        sp_variables_set(&all, variable->name, variable->value);
    return sp_child_run(command, &all, visit->timeout_seconds);
}

struct sp_child sp_visit_probe(const struct sp_visit *visit, const char *probe,
                               const sp_variables *variables)
{
    sp_words command = {0};
    sp_words_add(&command, sp_own_path());
    sp_words_add(&command, visit->invocation->command->name);
    sp_words_add(&command, sp_format("--probe=%s", probe));
    return run_unprofiled(visit, &command, variables);
}

const sp_words *sp_visit_package_folders(struct sp_visit *visit)
{
    const char *python = sp_find_program("python");
    if (!visit->python_was_asked && (python || (python = sp_find_program("python3")))) {
        sp_words command = {0};
        sp_words_add(&command, python);
        sp_words_add(&command, "-c");
        sp_words_add(&command, "import sys\n"
                               "for p in sys.path: p and print('" SP_ANSWER_PREFIX "folder=' + p)");
        struct sp_child child = run_unprofiled(visit, &command, &(sp_variables){0});
        visit->package_folders = sp_child_answers(&child, "folder");
    }
    visit->python_was_asked = true;
    return &visit->package_folders;
}
