#include "cli/job/memory_saver.h"

#include "cli/paths.h"
#include "cli/words.h"

#define PACKAGE "torch_memory_saver"
#define FIRST_GOOD "0.0.10"
#define REMEDY "Upgrade it: pip install '" PACKAGE ">=" FIRST_GOOD "'"

bool sp_is_memory_saver(const char *preload)
{
    return strstr(sp_file_name(preload), PACKAGE);
}

static const char *version_in(const char *folder)
{
    const char *metadata = sp_first_match(folder, PACKAGE "-*.dist-info");
    if (!metadata)
        return NULL;
    return sp_shown(sp_replaced(sp_file_name(metadata) + strlen(PACKAGE "-"), ".dist-info", ""));
}

static bool is_good(const char *version)
{
    return strverscmp(version, FIRST_GOOD) >= 0;
}

void sp_memory_saver_check_preload(const char *preload, sp_remarks *remarks)
{
    /* Its libraries lie in the folder of packages itself. */
    const char *version = version_in(sp_folder_of(preload));
    if (!version)
        sp_remark(remarks, SP_DOUBTFUL, REMEDY,
                  "LD_PRELOAD holds " PACKAGE ", of an unknown version. Before " FIRST_GOOD
                  " it opens all of LD_PRELOAD as one path, and so fails beside any other preload");
    else if (!is_good(version))
        sp_remark(remarks, SP_BAD, REMEDY,
                  "LD_PRELOAD holds " PACKAGE " %s, which opens all of LD_PRELOAD as one path, and "
                  "so would fail beside stepprof",
                  version);
}

bool sp_memory_saver_check_packages(const char *folder, sp_remarks *remarks)
{
    const char *version = version_in(folder);
    if (version && !is_good(version))
        sp_remark(remarks, SP_DOUBTFUL, REMEDY,
                  PACKAGE " %s is installed in %s. It replaces LD_PRELOAD for the workers that it "
                          "starts, which then go unprofiled",
                  version, sp_shown(folder));
    return version != NULL;
}
