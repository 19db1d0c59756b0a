/* What the program says about its own steps, by NVTX, Ray or the profiler API, is signalled. */
#ifndef SP_HOOKS_MARKS_H
#define SP_HOOKS_MARKS_H

#include "base/thread.h"
#include "trace/event.h"
#include "window/state.h"

#include <limits.h>

/* One NVTX call, or one end of a Ray call. `id` pairs a START with its END. */
struct sp_annotation {
    enum sp_event_kind kind;
    const void *domain;      /* its handle, only ever compared */
    const char *domain_name; /* interned, or NULL */
    const char *name;        /* NULL at the end of a range */
    uint64_t id;
    bool is_ray_call;

    /* From sp_marks_before() to sp_marks_after(). */
    unsigned phases;
    uint32_t hit;
    uint64_t ns;
};

SP_INLINE bool sp_marks_are_recorded(unsigned state)
{
    return (state & SP_RECORDING) && sp_collects(&sp_config, SP_COLLECT_NVTX);
}

/* Whether annotations matter just now. */
SP_INLINE bool sp_marks_wanted(void)
{
    unsigned state = sp_state();
    return state != 0 &&
           (sp_marks_are_recorded(state) || sp_has_marker(&sp_config.markers, SP_MARKER_NVTX) ||
            sp_has_marker(&sp_config.markers, SP_MARKER_RAY));
}

/* Whether every NVTX name with that first byte is known to be of no interest to the markers. */
extern SP_HIDDEN atomic_bool sp_marks_dull_initials[UCHAR_MAX + 1];

/* The thread's latest pushes that were skipped and are still open. All are in one domain. */
extern SP_HIDDEN SP_TLS struct sp_skipped_pushes {
    const void *domain;
    uint32_t count;
} sp_marks_skipped;

/*
 * Most NVTX calls are neither recorded nor a step's edge. For those, these three do the little that
 * is needed and return true. None takes a lock, allocates or makes a system call.
 */
bool sp_marks_skip(enum sp_event_kind kind, const void *domain, const char *name);

/* The same where no comparison of names is needed. It is false more often. */
SP_INLINE bool sp_marks_skip_at_a_glance(enum sp_event_kind kind, const void *domain,
                                         const char *name)
{
    if (!name || (sp_state() & SP_RECORDING) || sp_thread_inside ||
        domain != sp_marks_skipped.domain ||
        !atomic_load_explicit(&sp_marks_dull_initials[(unsigned char)*name], memory_order_relaxed))
        return false;
    sp_marks_skipped.count += kind == SP_EVENT_PUSH;
    return true;
}

SP_INLINE bool sp_marks_skip_pop(const void *domain)
{
    if (sp_marks_skipped.count == 0 || domain != sp_marks_skipped.domain || sp_thread_inside ||
        sp_marks_are_recorded(sp_state()))
        return false;
    sp_marks_skipped.count--;
    return true;
}

/*
 * Around the call into another tool, which may be what gives a START its id. A tool is switched on
 * before it sees a range begin, and off after it sees one end. Both keep errno.
 */
void sp_marks_before(struct sp_annotation *annotation);
void sp_marks_after(const struct sp_annotation *annotation);

/* Around the host's cuProfilerStart or cuProfilerStop, inside its hook. */
void sp_marks_profiler_starting(void);
void sp_marks_profiler_switched(bool started, bool succeeded);

#endif
