/* Leads from GPU work back to the call that launched it, and to its step. */
#ifndef SP_CLI_LAUNCHES_H
#define SP_CLI_LAUNCHES_H

#include "trace/recording.h"

/* It lasts while the recording's spans stay where they are. Clear `calls` at the end. */
struct sp_launches {
    const struct sp_recording *recording;
    struct sp_map calls;
};

/* For a recording that was loaded, whose steps are in order. */
struct sp_launches sp_launches_of(const struct sp_recording *recording);
/* The call behind GPU work, if it was recorded; otherwise the span itself. */
const struct sp_span *sp_launches_cause(const struct sp_launches *launches,
                                        const struct sp_span *span);
/* The step in which that cause began, or NULL. */
const struct sp_recorded_step *sp_launches_step(const struct sp_launches *launches,
                                                const struct sp_span *span);

/* When its first span or step began. */
uint64_t sp_recording_start(const struct sp_recording *recording);

#endif
