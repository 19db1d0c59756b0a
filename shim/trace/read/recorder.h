/* Makes a recording of a trace's bytes, and says how far it can be trusted. */
#ifndef SP_TRACE_READ_RECORDER_H
#define SP_TRACE_READ_RECORDER_H

#include "trace/read/intake.h"
#include "trace/read/trace_reader.h"

/* Who wrote a trace, and of what. Names are the recording's; unknown numbers are SP_ABSENT. */
struct sp_origin {
    bool is_ours;
    bool has_clock;   /* its times are Unix times; a bare array may have lost their base */
    uint64_t base_ns; /* what was added to the file's times */
    uint64_t pid, started_ns, first_step, last_step;
    sp_name role, tool;
    /* Why the window is not complete, even if the steps that it has are whole; else 0. */
    sp_name shortfall;
};

struct sp_recorder {
    struct sp_trace_visitor visitor;
    struct sp_trace_reader *reader; /* to be fed */
    struct sp_intake intake;
};

/* False if memory has run out; it is then not finished. The recorder must not move. */
bool sp_recorder_open(struct sp_recorder *recorder, struct sp_recording *recording, bool mends);
/* NULL if there is a recording. Otherwise a static text that says why not, and it is empty. */
const char *sp_recorder_finish(struct sp_recorder *recorder, struct sp_origin *origin);

#endif
