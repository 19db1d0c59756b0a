/* The part of a recording that fits in a page. */
#ifndef SP_CLI_PAGE_EXCERPT_H
#define SP_CLI_PAGE_EXCERPT_H

#include "trace/recording.h"

struct sp_excerpt {
    SP_VEC(struct sp_span) spans; /* in any order; the caller frees them */
    uint64_t cut;                 /* what is left out was launched from then on; or UINT64_MAX */
    const char *note;             /* says so, or NULL */
};

/* The first steps, whole, unless even one is too many. GPU work stays with its launch. */
struct sp_excerpt sp_excerpt_of(const struct sp_recording *recording, size_t most_spans);

#endif
