#include "trace/output.h"

#include "base/clock.h"
#include "base/env.h"
#include "base/map.h"
#include "trace/folder.h"
#include "trace/json.h"
#include "trace/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LONGEST_NAME 200
#define DELETE 0x7f

static struct sp_text folder;
static bool is_split;
static struct sp_identity identity;
static atomic_bool identity_fixed;

void sp_output_add_name(struct sp_text *path, const char *name)
{
    size_t start = path->length;
    sp_text_excerpt(path, name, LONGEST_NAME);
    for (size_t i = start; i < path->length; i++) {
        if (strchr("/ ?", path->data[i]) || (path->data[i] == '.' && i == start))
            path->data[i] = '_';
    }
    /* Names that differ only beyond the cut stay apart. */
    if (strlen(name) > LONGEST_NAME)
        sp_text_format(path, "%08" PRIx32, (uint32_t)sp_hash_text(name));
}

void sp_output_add_run(struct sp_text *path, const char *run)
{
    for (; *run; run++)
        sp_text_bytes(path, (unsigned char)*run < ' ' || *run == DELETE ? "_" : run, 1);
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
    if (sp_folder_set_output(sp_text_string(&folder)) != 0)
        folder.failed = true;
    if (folder.length == 0 || folder.data[folder.length - 1] != '/')
        sp_text_add(&folder, "/");

    if (run) {
        sp_output_add_run(&folder, run);
        return;
    }
    struct sp_text name = {0};
    is_split = !sp_launcher_name_run(&name);
    sp_output_add_name(&folder, sp_text_string(&name));
    folder.failed = folder.failed || name.failed;
    sp_text_free(&name);
}

const char *sp_output_folder(void)
{
    return sp_text_string(&folder);
}

void sp_output_add_role_folder(struct sp_text *text)
{
    const char *role = sp_identity()->actor.class_name;
    sp_text_format(text, "%s%s", sp_output_folder(), *role ? "/" : "");
    sp_output_add_name(text, role);
}

bool sp_output_is_split(void)
{
    return is_split;
}

int sp_output_prepare(void)
{
    int run = -1;
    int error = folder.failed ? ENOMEM : sp_folder_open(folder.data, folder.length, true, &run);
    if (error)
        return error;
    error = faccessat(run, ".", W_OK | X_OK, AT_EACCESS) == 0 ? 0 : errno;
    sp_folder_close(run);
    return error;
}

static void fix_identity(void)
{
    sp_launcher_rank(&identity.rank, &identity.world_size);
    if (sp_ray_actor())
        identity.actor = *sp_ray_actor();
    if (gethostname(identity.host, sizeof identity.host - 1) != 0 || !identity.host[0])
        (void)snprintf(identity.host, sizeof identity.host, "host");
    for (char *at = identity.host; *at; at++) {
        if (*at == '/' || (unsigned char)*at <= ' ' || (unsigned char)*at >= DELETE)
            *at = '_';
    }
    identity.started_ns = sp_clock_to_unix(sp_now());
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

void sp_identity_add_members(struct sp_text *json)
{
    const struct sp_identity *own = sp_identity();
    sp_json_string(json, "host", own->host);
    sp_json_number(json, "pid", own->pid);
    sp_json_number(json, "rank", own->rank);
    sp_json_number(json, "started_ns", own->started_ns);
    if (own->world_size > 0)
        sp_json_number(json, "world_size", own->world_size);
    if (*own->actor.class_name)
        sp_json_string(json, "role", own->actor.class_name);
    if (*own->actor.name)
        sp_json_string(json, "actor", own->actor.name);
}

bool sp_identity_is_fixed(void)
{
    return identity_fixed;
}
