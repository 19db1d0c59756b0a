/* Builds a recording's frames from the forms in which traces give Python stacks. */
#ifndef SP_TRACE_READ_FRAME_TREE_H
#define SP_TRACE_READ_FRAME_TREE_H

#include "trace/read/trace_fields.h"
#include "trace/recording.h"

/* All zeros but for `recording` is a new one. Where a frame cannot be had, its number is 0. */
struct sp_frame_tree {
    struct sp_recording *recording;
    bool failed; /* memory ran out */

    struct sp_map by_content, by_id, by_name;
    SP_VEC(uint16_t) depths;
    struct sp_text scratch;
};

/* Takes a python_frame event of ours. A caller that is not yet defined counts as none. */
void sp_frames_define(struct sp_frame_tree *tree, const struct sp_trace_event *event);
uint32_t sp_frames_defined_as(const struct sp_frame_tree *tree, uint64_t id);

/* Whether it has the form of PyTorch's frames: train.py(12): main. */
bool sp_is_frame_name(const char *name);
/* `name` has that form. */
uint32_t sp_frames_add_named(struct sp_frame_tree *tree, uint32_t caller, sp_name name);
/* Such names, parted by semicolons, the innermost first. */
uint32_t sp_frames_add_listed(struct sp_frame_tree *tree, const char *list);

void sp_frames_free(struct sp_frame_tree *tree);

/* As sp_names_add(), for a text that may hold NULs. */
sp_name sp_names_add_text(struct sp_names *names, const struct sp_text *text);

#endif
