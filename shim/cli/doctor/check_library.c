#include "base/loader.h"
#include "cli/doctor/visit.h"
#include "cli/job/preload.h"
#include "cli/library.h"

#define REINSTALL "Install stepprof again, on a file system that is not mounted noexec."

void sp_probe_library(const struct sp_settings *settings)
{
    (void)settings;
    sp_answer("mapped", "%d", sp_loader_mapped(SP_LIBRARY_NAME) != NULL);
}

void sp_check_library(struct sp_visit *visit, sp_remarks *remarks)
{
    const char *problem = NULL;
    const char *path = sp_library_find(&problem);
    if (!path) {
        sp_remark(remarks, SP_BAD, SP_KEEP_TOGETHER, "%s", problem);
        return;
    }
    sp_variables variables = {0};
    sp_preload_add(&variables, path, remarks);
    if (remarks->count > 0)
        return;

    struct sp_child child = sp_visit_probe(visit, "library", &variables);
    const char *remark = sp_child_remark(&child, SP_LIBRARY_NAME);
    if (child.mishap) {
        sp_remark(remarks, SP_BAD,
                  "Try again with LD_PRELOAD unset, to rule out a clash. " REINSTALL,
                  "with %s preloaded, a program %s", path, child.mishap);
    } else if (!sp_child_number(&child, "mapped")) {
        sp_remark(remarks, SP_BAD, REINSTALL, "%s cannot be preloaded: %s", path,
                  remark ? remark : "the loader ignored it");
    } else {
        sp_remark(remarks, SP_GOOD, NULL, "%s", path);
        visit->library = path;
    }
}
