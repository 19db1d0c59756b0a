/* What a span does, going by its name. */
#ifndef SP_ANALYSIS_MEANING_H
#define SP_ANALYSIS_MEANING_H

#include "trace/recording.h"

enum sp_meaning {
    SP_MEANS_COLLECTIVE = 1 << 0, /* a kernel */

    SP_MEANS_UPLOAD = 1 << 1, /* copies */
    SP_MEANS_DOWNLOAD = 1 << 2,
    SP_MEANS_PAGEABLE = 1 << 3,

    SP_MEANS_LAUNCH = 1 << 4, /* calls */
    SP_MEANS_COPY = 1 << 5,
    SP_MEANS_ASYNC = 1 << 6,
    SP_MEANS_WAITS = 1 << 7, /* for the GPU */
    SP_MEANS_ALLOCATION = 1 << 8,
    SP_MEANS_CAPTURE = 1 << 9,

    SP_MEANS_INPUT = 1 << 10, /* ranges and operators */
    SP_MEANS_TORCH_OPERATOR = 1 << 11,
};

/* A set of enum sp_meaning. */
unsigned sp_meaning_of(enum sp_span_kind kind, const char *name);

static inline bool sp_kernel_is_collective(const char *name)
{
    return sp_meaning_of(SP_SPAN_KERNEL, name) & SP_MEANS_COLLECTIVE;
}

#endif
