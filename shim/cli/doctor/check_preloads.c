#include "cli/doctor/visit.h"
#include "cli/job/memory_saver.h"
#include "cli/job/preload.h"
#include "cli/library.h"
#include "cli/paths.h"

/* A preload by hand may be left from an older installation. */
static void check_own_copies(const char *library, sp_remarks *remarks)
{
    const char *ours = sp_real_path(library);
    sp_words entries = sp_split(getenv("LD_PRELOAD"), " :");
    SP_VEC_EACH (entry, &entries) {
        const char *real = sp_real_path(*entry);
        if (sp_starts_with(sp_file_name(*entry), SP_LIBRARY_NAME) && strchr(*entry, '/') &&
            !(real && ours && strcmp(real, ours) == 0))
            sp_remark(remarks, SP_DOUBTFUL, "Use the path that 'stepprof lib' prints.",
                      "LD_PRELOAD names %s, which is not this command's library", sp_shown(*entry));
    }
}

void sp_check_preloads(struct sp_visit *visit, sp_remarks *remarks)
{
    sp_preload_check(remarks);
    const sp_words *folders = sp_visit_package_folders(visit);
    SP_VEC_EACH (folder, folders) {
        if (sp_memory_saver_check_packages(*folder, remarks))
            break;
    }
    if (visit->library)
        check_own_copies(visit->library, remarks);
    if (remarks->count > 0)
        return;
    sp_words others = sp_other_preloads();
    if (others.count > 0)
        sp_remark(remarks, SP_GOOD, NULL, "no known clash with %s",
                  sp_shown(sp_join(&others, ", ")));
    else
        sp_remark(remarks, SP_GOOD, NULL, "LD_PRELOAD holds no other library");
}
