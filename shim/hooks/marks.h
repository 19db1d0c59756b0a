/* What the program says about its own steps, by NVTX, Ray or the profiler API, is signalled. */
#ifndef SP_HOOKS_MARKS_H
#define SP_HOOKS_MARKS_H

#include "trace/event.h"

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

/* Whether annotations matter just now. */
bool sp_marks_wanted(void);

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
