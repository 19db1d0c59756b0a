/* Copies one trace's events into a merged timeline, with its times moved and its ids its own. */
#ifndef SP_CLI_MERGE_RELAY_H
#define SP_CLI_MERGE_RELAY_H

#include "base/map.h"
#include "cli/merge/member.h"
#include "trace/read/trace_reader.h"

struct sp_relay_process {
    uint64_t old_id;
    struct sp_text name;
    bool has_events;
};

/* The caller fills in the first group, and zeroes the rest. */
struct sp_relay {
    const struct sp_member *member;
    size_t index, count; /* its place among the members, and how many there are */
    uint64_t base_ns;    /* from which the merged times count */
    struct sp_text *out; /* each event is added after a comma */

    struct sp_json_stream json;
    const struct sp_trace_event *event;
    uint64_t event_from; /* where its text starts in the stream */
    size_t copied;       /* how much of that text has been dealt with */
    struct sp_map slots; /* by the old pid */
    SP_VEC(struct sp_relay_process) processes;
    struct sp_text scratch;
};

/* Lack of memory ends the process. The relay must not move. */
void sp_relay_open(struct sp_relay *relay);
void sp_relay_event(struct sp_relay *relay, const struct sp_trace_event *event);
/* Names the trace's processes, and frees the relay. */
void sp_relay_close(struct sp_relay *relay);

#endif
