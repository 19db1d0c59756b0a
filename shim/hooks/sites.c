#include "hooks/sites.h"

#include "base/mishap.h"
#include "steps/kernel_traits.h"
#include "window/stepper.h"

#include <pthread.h>
#include <stdlib.h>

/* In `stays`: the site has changed here, so this slot is never trusted again. */
#define BOUNDARY 2
/* A position may come many times before the one where it is a boundary, so learning waits. */
#define DOUBTED_UPDATES 3
#define DOUBTED_WALKS 20000

SP_TLS struct sp_trail *sp_own_trail;

static pthread_key_t release_key;
static bool has_release_key;

static void release_trail(void *trail)
{
    sp_own_trail = NULL;
    free(trail);
}

static void make_release_key(void)
{
    has_release_key = pthread_key_create(&release_key, release_trail) == 0;
}

static struct sp_trail *own_trail(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (sp_own_trail)
        return sp_own_trail;
    pthread_once(&once, make_release_key);
    struct sp_trail *trail = sp_allocated(has_release_key ? calloc(1, sizeof *trail) : NULL);
    if (trail) {
        trail->is_autograd = sp_thread_is_autograd();
        pthread_setspecific(release_key, trail);
    }
    return sp_own_trail = trail;
}

static const struct sp_site *walk(struct sp_trail *trail)
{
    /* Its frames, where it has any, are those of hooks and recomputed layers. */
    return trail->is_autograd ? sp_site(SP_SITE_BACKWARD) : sp_python_site(&trail->scratch);
}

static void learn(struct sp_trail *trail, const struct sp_site *site, bool moved)
{
    uint16_t *stays = &trail->stays[sp_trail_slot(trail->recent)];
    trail->has_met_pytorch |= site->role != SP_SITE_OTHER;
    trail->walks += trail->walks < DOUBTED_WALKS;
    if (site->role == SP_SITE_UPDATE && trail->updates < DOUBTED_UPDATES)
        trail->updates += trail->site && trail->site->role != SP_SITE_UPDATE;
    bool seasoned =
        site->depth == 0 || trail->updates == DOUBTED_UPDATES || trail->walks == DOUBTED_WALKS;
    /* Other libraries launch each kernel from a line of its own, which tells us nothing. */
    if (moved && trail->has_met_pytorch)
        *stays = BOUNDARY;
    else if (seasoned && *stays != BOUNDARY)
        *stays = sp_trail_tag(trail->recent);
}

void sp_sites_note(struct sp_ring *ring, struct sp_label label, uint64_t ns)
{
    struct sp_trail *trail = own_trail();
    if (!trail)
        return;
    /* Uploads have no id, and so stand in the sequence as zeros. */
    trail->recent = sp_trail_after(trail, label.id);
    if (label.kind == SP_SIGNAL_KERNEL &&
        trail->stays[sp_trail_slot(trail->recent)] == sp_trail_tag(trail->recent))
        return;
    const struct sp_site *site = walk(trail);
    bool moved = site != trail->site;
    learn(trail, site, moved);
    trail->site = site;
    if (moved)
        sp_stepper_note(ring, (struct sp_label){.id = site->number, .kind = SP_SIGNAL_SITE}, ns, 0);
}

void sp_sites_note_captured_launch(void)
{
    static const uint8_t traits[SP_SITE_ROLES] = {
        [SP_SITE_BACKWARD] = SP_TRAIT_BACKWARD, [SP_SITE_UPDATE] = SP_TRAIT_OPTIMIZER};
    struct sp_trail *trail = own_trail();
    if (trail)
        trail->captured |= traits[walk(trail)->role];
}

uint8_t sp_sites_end_capture(void)
{
    struct sp_trail *trail = sp_own_trail;
    uint8_t captured = trail ? trail->captured : 0;
    if (trail)
        trail->captured = 0;
    return captured;
}
