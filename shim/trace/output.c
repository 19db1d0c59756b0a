#include "trace/output.h"

#include "base/env.h"
#include "trace/file.h"
#include "trace/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static struct sp_text folder;
static bool is_split;
static struct sp_identity identity;
static atomic_bool identity_fixed;

/* Names that come from a launcher or a class must stay one folder. */
static void tame(struct sp_text *text, size_t from)
{
    for (size_t i = from; i < text->length; i++) {
        char c = text->data[i];
        if (c == '/' || (unsigned char)c <= ' ' || (c == '.' && i == from))
            text->data[i] = '_';
    }
}

static void add_output(const char *output)
{
    /* Only a shell expands a tilde, and not inside quotes or Ray's env_vars. */
    const char *home = sp_env_get("HOME");
    char *working = output[0] == '/' ? NULL : getcwd(NULL, 0);
    if (home && strncmp(output, "~/", 2) == 0)
        sp_text_format(&folder, "%s%s", home, output + 1);
    else if (working)
        sp_text_format(&folder, "%s/%s", working[1] ? working : "", output);
    else
        sp_text_add(&folder, output);
    free(working);
}

void sp_output_configure(const char *output, const char *run)
{
    add_output(output);
    if (folder.length == 0 || folder.data[folder.length - 1] != '/')
        sp_text_add(&folder, "/");

    size_t start = folder.length;
    if (run) {
        sp_text_add(&folder, run);
    } else {
        is_split = !sp_launcher_name_run(&folder);
        tame(&folder, start);
    }
}

const char *sp_output_folder(void)
{
    return sp_text_string(&folder);
}

void sp_output_add_role_folder(struct sp_text *text)
{
    const char *role = sp_identity()->actor.class_name;
    sp_text_format(text, "%s%s", sp_output_folder(), *role ? "/" : "");
    size_t start = text->length;
    sp_text_add(text, role);
    tame(text, start);
}

bool sp_output_is_split(void)
{
    return is_split;
}

int sp_output_prepare(void)
{
    int error = folder.failed ? ENOMEM : sp_make_folder(folder.data);
    if (error)
        return error;
    struct stat status;
    if (stat(folder.data, &status) == 0 && !S_ISDIR(status.st_mode))
        return ENOTDIR;
    return faccessat(AT_FDCWD, folder.data, W_OK | X_OK, AT_EACCESS) == 0 ? 0 : errno;
}

static void fix_identity(void)
{
    sp_launcher_rank(&identity.rank, &identity.world_size);
    if (sp_ray_actor())
        identity.actor = *sp_ray_actor();
    if (gethostname(identity.host, sizeof identity.host - 1) != 0 || !identity.host[0])
        (void)snprintf(identity.host, sizeof identity.host, "host");
    for (char *slash; (slash = strchr(identity.host, '/'));)
        *slash = '_';
    identity.pid = (uint32_t)getpid();
    (void)snprintf(identity.stem, sizeof identity.stem, "rank%" PRIu64 ".%s.%" PRIu32,
                   identity.rank, identity.host, identity.pid);
    identity_fixed = true;
}

const struct sp_identity *sp_identity(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fix_identity);
    return &identity;
}

bool sp_identity_is_fixed(void)
{
    return identity_fixed;
}
