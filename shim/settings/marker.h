/* The value of MARKER: one marker, or one for each of several phases. */
#ifndef SP_SETTINGS_MARKER_H
#define SP_SETTINGS_MARKER_H

#include "base/compiler.h"
#include "base/phase.h"
#include "base/text.h"

#include <stdbool.h>
#include <stddef.h>

/* In the order of the table in marker.c. */
enum sp_marker_kind {
    SP_MARKER_AUTO,
    SP_MARKER_SEQUENCE,
    SP_MARKER_OPTIMIZER,
    SP_MARKER_SYNC,
    SP_MARKER_SYNC_DEVICE,
    SP_MARKER_SYNC_STREAM,
    SP_MARKER_SYNC_EVENT,
    SP_MARKER_KERNEL,
    SP_MARKER_GRAPH,
    SP_MARKER_LAUNCH,
    SP_MARKER_NVTX,
    SP_MARKER_RAY,
    SP_MARKER_PROFILER,
    SP_MARKER_KINDS
};

/* What a marker knows of a step. */
enum sp_marker_style {
    SP_FINDS_STEPS,
    SP_ENDS_STEP,
    SP_STARTS_STEP,
    SP_ENCLOSES_STEP, /* starts it, and has an exit too */
    SP_MARKER_STYLES
};

struct sp_marker {
    enum sp_marker_kind kind;
    enum sp_phase phase; /* unless it finds steps, and their phases, itself */
    const char *glob;    /* or NULL */
};

struct sp_marker_list {
    /* The most specific glob comes first, and a name goes to the first that matches. */
    struct sp_marker items[SP_PHASE_COUNT];
    size_t count;
    unsigned kinds;                      /* a bit for each kind in the list */
    unsigned phases;                     /* and for each phase that it can count */
    unsigned by_style[SP_MARKER_STYLES]; /* those phases, by their marker's style */
    char *text;                          /* owns the globs */
};

/* Replaces the list, which must be valid or all zeros. NULL, or a phrase that says what is wrong.
 */
const char *sp_parse_markers(const char *value, struct sp_marker_list *list);
void sp_marker_list_free(struct sp_marker_list *list);

/* Every form, as in sync|sync:device|kernel:GLOB. */
void sp_text_marker_forms(struct sp_text *text);

/* As in "a step ...", to be followed by the glob. */
const char *sp_marker_meaning(const struct sp_marker *marker);

/* The bit of the phase whose marker of that kind takes `name`, or 0. No glob takes every name. */
unsigned sp_marker_match(const struct sp_marker_list *list, enum sp_marker_kind kind,
                         const char *name, bool (*matches)(const char *glob, const char *name));

static inline bool sp_has_marker(const struct sp_marker_list *list, enum sp_marker_kind kind)
{
    return list->kinds & 1U << kind;
}

static inline bool sp_markers_are_automatic(const struct sp_marker_list *list)
{
    return list->by_style[SP_FINDS_STEPS] != 0;
}

static inline bool sp_marker_is_sync(enum sp_marker_kind kind)
{
    return kind >= SP_MARKER_SYNC && kind <= SP_MARKER_SYNC_EVENT;
}

/* Whether a step can have begun before it is known to. Such markers need to see every launch. */
static inline bool sp_markers_back_date(const struct sp_marker_list *list)
{
    return sp_markers_are_automatic(list) || sp_has_marker(list, SP_MARKER_OPTIMIZER) ||
           (list->count > 1 && list->by_style[SP_ENDS_STEP]);
}

#endif
