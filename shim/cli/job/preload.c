#include "cli/job/preload.h"

#include "cli/job/memory_saver.h"
#include "cli/library.h"
#include "cli/paths.h"

bool sp_is_asan(const char *library)
{
    const char *name = sp_file_name(library);
    return sp_starts_with(name, "libasan.so") || sp_starts_with(name, "libclang_rt.asan");
}

sp_words sp_other_preloads(void)
{
    sp_words others = {0};
    sp_words entries = sp_split(getenv("LD_PRELOAD"), " :");
    SP_VEC_EACH (entry, &entries) {
        if (!sp_starts_with(sp_file_name(*entry), SP_LIBRARY_NAME))
            sp_words_add(&others, *entry);
    }
    return others;
}

/* Unlike LD_PRELOAD, the loader's path may hold spaces. */
static const char *reach_by_name(sp_variables *variables, const char *library)
{
    const char *folder = sp_folder_of(library);
    const char *path = getenv("LD_LIBRARY_PATH");
    if (!path || !*path)
        path = folder;
    else if (!sp_starts_with(sp_format("%s:", path), sp_format("%s:", folder)))
        path = sp_format("%s:%s", folder, path);
    sp_variables_set(variables, "LD_LIBRARY_PATH", path);
    return sp_file_name(library);
}

void sp_preload_add(sp_variables *variables, const char *library, sp_remarks *remarks)
{
    bool has_space = strchr(library, ' ');
    if (strpbrk(library, has_space ? ":;" : ":") || strchr(sp_file_name(library), ' ')) {
        sp_remark(remarks, SP_BAD, "Move it to a path with no colon, semicolon or space.",
                  "the loader would split the library's path, %s", sp_shown(library));
        return;
    }
    /* First, or a preloaded driver or shim would hide our hooks. But ASan aborts unless it is. */
    sp_words others = sp_other_preloads();
    size_t before = others.count > 0 && sp_is_asan(others.items[0]);
    sp_words entries = {0};
    for (size_t i = 0; i <= others.count; i++) {
        if (i == before)
            sp_words_add(&entries, has_space ? reach_by_name(variables, library) : library);
        if (i < others.count)
            sp_words_add(&entries, others.items[i]);
    }
    sp_variables_set(variables, "LD_PRELOAD", sp_join(&entries, ":"));
}

void sp_preload_check(sp_remarks *remarks)
{
    sp_words others = sp_other_preloads();
    SP_VEC_EACH (entry, &others) {
        if (sp_is_memory_saver(*entry))
            sp_memory_saver_check_preload(*entry, remarks);
        /* The loader expands $LIB and the like itself. */
        else if (strchr(*entry, '/') && !strchr(*entry, '$') && !sp_is_file(*entry))
            sp_remark(remarks, SP_DOUBTFUL, "Correct it or take it out.",
                      "LD_PRELOAD names %s, which is not a file", sp_shown(*entry));
    }
}
