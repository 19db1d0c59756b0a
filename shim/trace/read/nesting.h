/* Which spans of a thread lie inside which. */
#ifndef SP_TRACE_READ_NESTING_H
#define SP_TRACE_READ_NESTING_H

#include "trace/recording.h"

/*
 * `outer` is what it returned for the innermost span in which this one starts, or 0. To return
 * `outer` itself is to enclose nothing.
 */
typedef uint32_t (*sp_nesting_visitor)(void *context, size_t index, uint32_t outer);

/* Visits the host's spans, each after those that enclose it. False if memory has run out. */
bool sp_spans_nest(const struct sp_span *spans, size_t count, sp_nesting_visitor visit,
                   void *context);

#endif
