#include "window/admission.h"

#include "base/intern.h"
#include "base/proc.h"
#include "settings/processes.h"
#include "trace/ledger.h"
#include "trace/output.h"
#include "window/state.h"

#include <inttypes.h>

#define EXCERPT 120

static const char *keep(struct sp_text *text)
{
    const char *kept = sp_intern(sp_text_string(text));
    sp_text_free(text);
    return kept;
}

static void start_refusal(struct sp_text *text, enum sp_setting setting)
{
    sp_text_format(text, SP_SETTING_PREFIX "%s=", sp_setting_name(setting));
    sp_text_excerpt(text, sp_config.given[setting], EXCERPT);
    sp_text_add(text, SP_END_LEFT_OUT);
}

/* A title is written over the command line. */
static void read_title(struct sp_text *title)
{
    sp_proc_read_own_command(title);
    while (title->length > 0 && title->data[title->length - 1] == '\0')
        title->length--;
    for (size_t i = 0; i < title->length; i++) {
        if (title->data[i] == '\0')
            title->data[i] = ' ';
    }
}

static bool takes_title(const char *title, bool has_actor)
{
    /* An actor's title names a method, and its child's command names any path. */
    bool is_rays = strncmp(title, "ray::", 5) == 0;
    if (has_actor && (is_rays || strchr(title, '/')))
        return false;
    return sp_workers_include(sp_config.workers, title, SP_WORKER_TITLE) ||
           (is_rays && sp_workers_include(sp_config.workers, title + 5, SP_WORKER_TITLE));
}

static void add_actor(struct sp_text *text, const struct sp_ray_actor *actor)
{
    sp_text_add(text, "the actor ");
    sp_text_excerpt(text, actor->class_name, SP_RAY_NAME);
    sp_text_add(text, *actor->name ? " named " : "");
    sp_text_excerpt(text, actor->name, SP_RAY_NAME);
}

const char *sp_admission_by_worker(void)
{
    const char *workers = sp_config.workers;
    const struct sp_ray_actor *actor = sp_ray_actor();
    if (!workers || (actor && (sp_workers_include(workers, actor->class_name, SP_WORKER_TITLE) ||
                               sp_workers_include(workers, actor->name, SP_WORKER_ACTOR_NAME))))
        return NULL;

    struct sp_text title = {0};
    struct sp_text why = {0};
    read_title(&title);
    bool taken = takes_title(sp_text_string(&title), actor != NULL);
    if (!taken) {
        start_refusal(&why, SP_SETTING_WORKERS);
        if (actor)
            add_actor(&why, actor);
        else
            sp_text_excerpt(&why, sp_text_string(&title), EXCERPT);
    }
    sp_text_free(&title);
    return taken ? NULL : keep(&why);
}

const char *sp_admission_by_rank(void)
{
    uint64_t rank = sp_identity()->rank;
    if (sp_ranks_include(sp_config.ranks, rank))
        return NULL;
    struct sp_text why = {0};
    start_refusal(&why, SP_SETTING_RANKS);
    sp_text_format(&why, "rank %" PRIu64, rank);
    return keep(&why);
}
