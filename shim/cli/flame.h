/*
 * GPU time as a tree: by the Python stack that launched the work, or without one by the ranges and
 * operators around the launch, down to the kernel, copy or memset. Concurrent work counts in full.
 */
#ifndef SP_CLI_FLAME_H
#define SP_CLI_FLAME_H

#include "base/text.h"
#include "trace/recording.h"

enum sp_flame_kind {
    SP_FLAME_ROOT,
    SP_FLAME_FRAME,
    SP_FLAME_RANGE, /* or operator */
    SP_FLAME_WORK,
};

struct sp_flame_node {
    uint32_t parent;
    sp_name name, file;
    uint32_t line;
    uint8_t kind;   /* enum sp_flame_kind */
    uint64_t count; /* of the work in and below it */
    uint64_t self_ns, total_ns;
};

/* Node 0 is the root, a parent comes before its children, and every other node has some work. */
struct sp_flame {
    SP_VEC(struct sp_flame_node) nodes;
    bool has_python;
};

/* False if memory has run out. Either way, it is to be freed. */
bool sp_flame_build(struct sp_flame *flame, const struct sp_recording *recording);
/* Adds, for a frame, "forward (model.py:12)". It is the trace's own text, not yet made safe. */
void sp_flame_label(const struct sp_flame_node *node, const struct sp_recording *recording,
                    struct sp_text *out);
void sp_flame_free(struct sp_flame *flame);

#endif
