#include "trace/read/trace_fields.h"

#include "base/collectable.h"

#define FIELD(record, path, name, type)                                 \
    {                                                                   \
        path, SP_FIELD_##type, offsetof(struct sp_trace_##record, name) \
    }

const struct sp_json_field sp_header_fields[] = {
    FIELD(header, "/baseTimeNanoseconds", base_unix_ns, COUNT),
    FIELD(header, "/distributedInfo/rank", rank, COUNT),
    FIELD(header, "/distributedInfo/world_size", world_size, COUNT),
    FIELD(header, "/host_name", host_name, TEXT),
    FIELD(header, "/stepprofMerge/traces", merged_traces, COUNT),
    FIELD(header, "/stepprofWindow/phase", phase, TEXT),
    FIELD(header, "/stepprofWindow/host", host, TEXT),
    FIELD(header, "/stepprofWindow/role", role, TEXT),
    FIELD(header, "/stepprofWindow/tool", tool, TEXT),
    FIELD(header, "/stepprofWindow/first_step", first_step, COUNT),
    FIELD(header, "/stepprofWindow/pid", pid, COUNT),
    FIELD(header, "/stepprofWindow/started_ns", started_ns, COUNT),
    FIELD(header, "/stepprofWindow/discrete", discrete, FLAG),
    FIELD(header, "/stepprofWindow/unlocked", unlocked, FLAG),
    {0},
};

const struct sp_json_field sp_event_fields[] = {
    FIELD(event, "/ph", ph, TEXT),
    FIELD(event, "/cat", cat, TEXT),
    FIELD(event, "/name", name, TEXT),
    FIELD(event, "/pid", pid, COUNT),
    FIELD(event, "/tid", tid, ID),
    FIELD(event, "/ts", start_ns, MICROSECONDS),
    FIELD(event, "/dur", dur_ns, MICROSECONDS),
    FIELD(event, "/flow_out", flow_out, FLAG),
    FIELD(event, "/args/step", step, COUNT),
    FIELD(event, "/args/attach_ns", attach_ns, COUNT),
    FIELD(event, "/args/ended_by_exit", ended_by_exit, FLAG),
    FIELD(event, "/args/correlation", correlation, COUNT),
    FIELD(event, "/args/device", device, COUNT),
    FIELD(event, "/args/stream", stream, COUNT),
    FIELD(event, "/args/graph id", graph, COUNT),
    FIELD(event, "/args/bytes", bytes, COUNT),
    FIELD(event, "/args/stack", stack, COUNT),
    FIELD(event, "/args/kernel", kernel, TEXT),
    FIELD(event, "/args/Call stack", call_stack, TEXT),
    FIELD(event, "/args/name", label, TEXT),
    FIELD(event, "/args/labels", label, TEXT),
    FIELD(event, "/args/value", value, SIGNED),
    FIELD(event, "/args/id", frame.id, COUNT),
    FIELD(event, "/args/caller", frame.caller, COUNT),
    FIELD(event, "/args/line", frame.line, COUNT),
    FIELD(event, "/args/function", frame.function, TEXT),
    FIELD(event, "/args/file", frame.file, TEXT),
    {0},
};

const struct sp_json_field sp_closing_fields[] = {
    FIELD(closing, "/stepprof/format", format, COUNT),
    FIELD(closing, "/stepprof/first_step", first_step, COUNT),
    FIELD(closing, "/stepprof/last_step", last_step, COUNT),
    FIELD(closing, "/stepprof/lost", lost, COUNT),
    FIELD(closing, "/stepprof/phase", phase, TEXT),
    FIELD(closing, "/stepprof/tool", tool, TEXT),
    FIELD(closing, "/stepprof/why", why, TEXT),
    FIELD(closing, "/stepprof/recovered", recovered, FLAG),
    FIELD(closing, "/stepprof/summary/host_only", host_only, FLAG),
    {0},
};

bool sp_header_take(struct sp_trace_header *header, const struct sp_json_token *token)
{
    if (token->kind != SP_JSON_STRING || strcmp(token->path, "/stepprofWindow/omitted/#") != 0)
        return sp_json_fields_take(sp_header_fields, header, token->path, token);
    for (int what = 0; what < SP_COLLECT_COUNT; what++) {
        const char *name = sp_collectable_name((enum sp_collectable)what);
        if (token->length == strlen(name) && memcmp(token->bytes, name, token->length) == 0)
            header->omitted |= 1U << what;
    }
    return true;
}
