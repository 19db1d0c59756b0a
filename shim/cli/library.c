#include "cli/library.h"

#include "cli/message.h"
#include "cli/paths.h"
#include "cli/words.h"

#include <errno.h>
#include <sys/auxv.h>

/* From the command's folder. All are relative, so an installation can be moved. */
static const char *const places[] = {".", SP_LIBDIR_FROM_BINDIR, "../lib", "../lib64"};

const char *sp_own_path(void)
{
    /* Not /proc/self/exe first: that is the loader when it was run by name, and may be unmounted.
     */
    const char *started_as = (const char *)getauxval(AT_EXECFN);
    const char *path = started_as ? sp_real_path(started_as) : NULL;
    if (!path && !(path = sp_real_path("/proc/self/exe")))
        sp_fail("cannot find the path of this command: %s", strerror(errno));
    return path;
}

const char *sp_library_find(const char **problem)
{
    const char *own_folder = sp_folder_of(sp_own_path());
    for (size_t i = 0; i < SP_COUNT(places); i++) {
        const char *folder = sp_real_path(sp_format("%s/%s", own_folder, places[i]));
        const char *path = folder ? sp_format("%s/" SP_LIBRARY_NAME, folder) : NULL;
        if (path && sp_is_file(path))
            return path;
    }
    *problem = sp_format(SP_LIBRARY_NAME " is neither beside this command, in %s, nor in %s/%s",
                         own_folder, own_folder, SP_LIBDIR_FROM_BINDIR);
    return NULL;
}

const char *sp_library_path(void)
{
    const char *problem = NULL;
    const char *path = sp_library_find(&problem);
    if (!path)
        sp_fail("%s. " SP_KEEP_TOGETHER, problem);
    return path;
}
