/* Turns the events of a trace, ours or PyTorch's, into the spans, steps and samples of a recording.
 */
#ifndef SP_TRACE_READ_INTAKE_H
#define SP_TRACE_READ_INTAKE_H

#include "trace/read/frame_tree.h"

/* Times are as the file has them until sp_intake_finish(). */
struct sp_intake {
    struct sp_recording *recording;
    bool failed;  /* memory ran out */
    bool is_full; /* it holds as much as it may */
    uint64_t events;
    uint64_t untimed; /* spans left out, because their times are missing or absurd */

    /* What the events themselves say, for a trace that has lost its header and closing. */
    bool is_ours, is_merged, has_final_step;
    uint64_t rank, hook_launches, kernel_launches, copy_launches;

    struct sp_frame_tree frames;
    struct sp_map threads; /* of the rows that hold an NVTX domain */
    bool has_python_spans;
};

void sp_intake_init(struct sp_intake *intake, struct sp_recording *recording);
/* False once it can take no more. */
bool sp_intake_take(struct sp_intake *intake, const struct sp_trace_event *event);
/* Always called. It adds `base_ns` to every time, and frees what only the intake needed. */
void sp_intake_finish(struct sp_intake *intake, uint64_t base_ns);

#endif
