/*
 * A worker's titles are ray::IDLE, then ray::[NAME:]Class.__init__, then ray::Class between calls
 * and ray::Class.method during each. A task's is ray::function.
 */
#include "trace/ray.h"

#include "base/env.h"
#include "base/proc.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TITLE_PREFIX "ray::"
#define CONSTRUCTOR ".__init__"
/* For descendants. The last holds the worker's pid, and then a space and its constructor's title.
 */
#define OUTPUT_VARIABLE "STEPPROF_RAY_OUTPUT"
#define JOB_VARIABLE "STEPPROF_RAY_JOB"
#define WORKER_VARIABLE "STEPPROF_RAY_WORKER"

static struct sp_text output, job;
static pid_t worker; /* if this process is one */
static struct sp_ray_actor actor;
static atomic_bool has_actor; /* publishes `actor`, which is written once */

static const char *without_prefix(const char *title)
{
    size_t length = strlen(TITLE_PREFIX);
    return strncmp(title, TITLE_PREFIX, length) == 0 ? title + length : NULL;
}

static bool is_constructor(const char *call)
{
    const char *dot = strrchr(call, '.');
    return dot && strcmp(dot, CONSTRUCTOR) == 0;
}

/* A class may have colons too, as in ServeReplica:APP:Class. Only its last part is taken for it. */
static const char *after_colons(const char *call)
{
    const char *colon = strrchr(call, ':');
    return colon ? colon + 1 : call;
}

/* Returns the call without the actor's name. */
static const char *learn_actor(const char *call)
{
    const char *method = after_colons(call);
    if (!has_actor) {
        (void)snprintf(actor.name, sizeof actor.name, "%.*s",
                       method == call ? 0 : (int)(method - call - 1), call);
        (void)snprintf(actor.class_name, sizeof actor.class_name, "%.*s", (int)strcspn(method, "."),
                       method);
        has_actor = true;
    }
    return method;
}

/* A child that Python gave a copy of os.environ has only the pid, since that copy is older. */
static void inherit_actor(const char *variable)
{
    char *rest = NULL;
    pid_t pid = (pid_t)strtol(variable, &rest, 10);
    if (*rest == ' ') {
        learn_actor(rest + 1);
        return;
    }
    struct sp_text title = {0};
    if (pid > 0)
        sp_proc_read(&title, pid, "cmdline");
    const char *call = without_prefix(sp_text_string(&title));
    if (call && strchr(call, '.'))
        learn_actor(call);
    sp_text_free(&title);
}

static void tell_descendants(void)
{
    /* The names as they were kept, since a title that was cut short would lose its class. */
    char value[3 * SP_RAY_NAME];
    (void)snprintf(value, sizeof value, has_actor ? "%d %s:%s" CONSTRUCTOR : "%d", (int)worker,
                   actor.name, actor.class_name);
    sp_env_set(WORKER_VARIABLE, value);
}

static void become_worker(const char *temp_folder, const char *session)
{
    const char *started = strncmp(session, "session_", 8) == 0 ? session + 8 : session;
    const char *id = sp_env_get("RAY_JOB_ID");
    sp_text_format(&output, "%s/%s/logs/stepprof", temp_folder, session);
    sp_text_format(&job, "ray-%s%s%s", started, id ? "-" : "", id ? id : "");
    worker = getpid();
    sp_env_set(OUTPUT_VARIABLE, sp_text_string(&output));
    sp_env_set(JOB_VARIABLE, sp_text_string(&job));
    /* Set now, so that setting it later, among Ray's threads, only swaps one pointer. */
    tell_descendants();
}

void sp_ray_configure(void)
{
    struct sp_text command = {0};
    if (sp_env_get("RAY_RAYLET_PID"))
        sp_proc_read_own_command(&command);
    const char *temp_folder = sp_proc_word(&command, "--temp-dir=");
    const char *session = sp_proc_word(&command, "--session-name=");
    if (temp_folder && session && sp_proc_word(&command, "--node-manager-port=")) {
        become_worker(temp_folder, session);
    } else if (sp_env_get(OUTPUT_VARIABLE) && sp_env_get(JOB_VARIABLE)) {
        sp_text_add(&output, sp_env_get(OUTPUT_VARIABLE));
        sp_text_add(&job, sp_env_get(JOB_VARIABLE));
        if (sp_env_get(WORKER_VARIABLE))
            inherit_actor(sp_env_get(WORKER_VARIABLE));
    }
    sp_text_free(&command);
}

const char *sp_ray_output(void)
{
    return output.data;
}

const char *sp_ray_job(void)
{
    return output.data ? job.data : NULL;
}

const struct sp_ray_actor *sp_ray_actor(void)
{
    return has_actor ? &actor : NULL;
}

static bool is_idle_title(const char *title)
{
    /* A long class was kept only in part. */
    return !strchr(title, '.') &&
           strncmp(title, has_actor ? actor.class_name : "IDLE", SP_RAY_NAME - 1) == 0;
}

enum sp_ray_news sp_ray_take_title(const char *title, const char **call)
{
    *call = without_prefix(title);
    if (!*call || worker != getpid())
        return SP_RAY_NOTHING;
    if (is_idle_title(after_colons(*call)))
        return SP_RAY_CALL_ENDED;
    if (!has_actor && is_constructor(*call)) {
        *call = learn_actor(*call);
        tell_descendants();
    }
    return SP_RAY_CALL_BEGAN;
}
