#include "cli/merge/relay.h"

#include "base/clock.h"

#include <inttypes.h>

/* Member N has the pids from (N + 1) * 1000: first its hosts' processes, then its GPUs. */
#define PIDS_EACH 1000
#define FIRST_GPU_PID 500
#define MOST_GPUS 256
/* Times the number of members, an id still fits a viewer's double. */
#define ID_MASK ((UINT64_C(1) << 40) - 1)
/* As far from its trace's start as the reader believes a time to be. */
#define FURTHEST (14 * 86400 * SP_SECOND)
#define EVENT "/#"

/* Without blanks, and with no bad UTF-8. The text starts outside a string. */
static void add_compact(struct sp_relay *relay, const char *at, const char *end)
{
    for (bool in_string = false; at < end;) {
        const char *plain = at;
        for (; at < end && (unsigned char)*at < 0x80 && (in_string || *at > ' '); at++) {
            in_string ^= *at == '"';
            at += *at == '\\';
        }
        sp_text_bytes(relay->out, plain, (size_t)(at - plain));
        const char *wide = at;
        while (at < end && (unsigned char)*at >= 0x80)
            at++;
        if (at == wide) {
            at++;
            continue;
        }
        sp_text_reset(&relay->scratch);
        sp_text_bytes(&relay->scratch, wide, (size_t)(at - wide));
        sp_text_excerpt(relay->out, sp_text_string(&relay->scratch), SIZE_MAX);
    }
}

/* A string's token has its escapes undone, so its start is looked for: a quote not escaped. */
static size_t start_of_string(const char *json, size_t end)
{
    size_t start = end - 2;
    while (json[start] != '"' || json[start - 1] == '\\')
        start--;
    return start;
}

/* Copies the text up to the token, and passes over the token. */
static void cut_out(struct sp_relay *relay, const struct sp_json_token *token)
{
    const char *json = relay->event->json.data;
    size_t end = (size_t)(token->end - relay->event_from);
    size_t start = token->kind == SP_JSON_STRING ? start_of_string(json, end) : end - token->length;
    add_compact(relay, json + relay->copied, json + start);
    relay->copied = end;
}

/* A GPU's pid is its number. */
static uint64_t new_pid(const struct sp_relay *relay, const struct sp_relay_process *process)
{
    uint64_t place = process->old_id < MOST_GPUS
                         ? FIRST_GPU_PID + process->old_id
                         : SP_MIN((uint64_t)(process - relay->processes.items), FIRST_GPU_PID - 1);
    return (relay->index + 1) * PIDS_EACH + place;
}

/* Beyond what any real trace has, processes share the last row. */
static struct sp_relay_process *process_with(struct sp_relay *relay, uint64_t old_id)
{
    const size_t *known = sp_map_get(&relay->slots, old_id);
    if (known)
        return &relay->processes.items[*known];
    if (relay->processes.count >= PIDS_EACH)
        return &relay->processes.items[PIDS_EACH - 1];
    size_t *slot = sp_map_put(&relay->slots, old_id);
    if (!slot || !SP_VEC_PUSH(&relay->processes, (struct sp_relay_process){.old_id = old_id}))
        sp_out_of_memory();
    *slot = relay->processes.count - 1;
    return &relay->processes.items[*slot];
}

static bool is_metadata(const struct sp_trace_event *event)
{
    return sp_text_is(&event->ph, "M");
}

static void replace_pid(struct sp_relay *relay, const struct sp_json_token *token)
{
    struct sp_relay_process *process = process_with(relay, sp_json_id(token));
    if (token->kind == SP_JSON_STRING && process->name.length == 0)
        sp_text_bytes(&process->name, token->bytes, token->length);
    process->has_events |= !is_metadata(relay->event);
    cut_out(relay, token);
    sp_text_number(relay->out, new_pid(relay, process));
}

/* SP_ABSENT if it has no time that can be believed. */
static uint64_t merged_time(const struct sp_relay *relay, const struct sp_trace_event *event)
{
    const struct sp_member *member = relay->member;
    uint64_t own = member->base_ns + event->start_ns;
    uint64_t lead = member->start_ns + (uint64_t)member->offset_ns - relay->base_ns;
    if (event->start_ns == SP_ABSENT ||
        (own < member->start_ns ? member->start_ns - own > lead
                                : own - member->start_ns > FURTHEST))
        return SP_ABSENT;
    return lead + own - member->start_ns;
}

/* The ids of flows, and those of frames, in which 0 is none. */
static bool is_id(const struct sp_relay *relay, const char *path, uint64_t id)
{
    if (strcmp(path, "/id") == 0 || strcmp(path, "/bind_id") == 0)
        return true;
    if (strcmp(path, "/args/id") == 0 || strcmp(path, "/args/caller") == 0)
        return id != 0 && sp_text_is(&relay->event->name, "python_frame");
    return id != 0 && relay->event->stack != SP_ABSENT && strcmp(path, "/args/stack") == 0;
}

static bool take_token(void *context, const struct sp_json_token *token)
{
    struct sp_relay *relay = context;
    if (token->kind != SP_JSON_NUMBER && token->kind != SP_JSON_STRING)
        return true;
    const char *path = token->path + strlen(EVENT);
    if (strcmp(path, "/pid") == 0) {
        replace_pid(relay, token);
    } else if (strcmp(path, "/ts") == 0) {
        uint64_t ns = merged_time(relay, relay->event);
        cut_out(relay, token);
        sp_text_fixed(relay->out, ns == SP_ABSENT ? 0 : ns, 3);
    } else if (strcmp(path, "/dur") == 0 && token->kind == SP_JSON_STRING &&
               relay->event->dur_ns != SP_ABSENT) {
        cut_out(relay, token);
        sp_text_fixed(relay->out, relay->event->dur_ns, 3);
    } else if (is_id(relay, path, token->kind == SP_JSON_NUMBER ? sp_json_id(token) : 0)) {
        cut_out(relay, token);
        sp_text_number(relay->out, (sp_json_id(token) & ID_MASK) * relay->count + relay->index);
    }
    return true;
}

void sp_relay_open(struct sp_relay *relay)
{
    relay->slots = SP_MAP_OF(size_t);
    if (!sp_json_open(&relay->json, take_token, relay))
        sp_out_of_memory();
    sp_json_allow_any_bytes(&relay->json);
    sp_json_feed(&relay->json, "[", 1);
}

/* Processes are named and ordered afresh, at the end. */
static bool take_process_metadata(struct sp_relay *relay, const struct sp_trace_event *event)
{
    const char *label = sp_text_string(&event->label);
    /* Kineto names a GPU after the program, and then labels it. */
    bool is_gpu = sp_text_is(&event->name, "process_labels") && sp_starts_with(label, "GPU ");
    if ((!is_gpu && !sp_text_is(&event->name, "process_name")) || event->pid == SP_ABSENT)
        return sp_text_is(&event->name, "process_sort_index");
    struct sp_text *name = &process_with(relay, event->pid)->name;
    const char *rank = strstr(label, " (rank ");
    sp_text_reset(name);
    sp_text_bytes(name, label, rank ? (size_t)(rank - label) : strlen(label));
    return true;
}

void sp_relay_event(struct sp_relay *relay, const struct sp_trace_event *event)
{
    bool is_untimed = merged_time(relay, event) == SP_ABSENT ||
                      (sp_text_is(&event->ph, "X") && event->dur_ns > FURTHEST);
    if (is_metadata(event) ? take_process_metadata(relay, event) : is_untimed)
        return;
    relay->event = event;
    relay->event_from = relay->json.fed;
    relay->copied = 0;
    sp_text_add(relay->out, ",\n");
    /* The reader has parsed this very text, so that cannot fail. */
    sp_json_feed(&relay->json, event->json.data, event->json.length);
    sp_json_feed(&relay->json, ",", 1);
    add_compact(relay, event->json.data + relay->copied, event->json.data + event->json.length);
}

static void announce(struct sp_relay *relay, const struct sp_relay_process *process)
{
    static const char start[] =
        ",\n{\"ph\":\"M\",\"name\":\"process_%s\",\"pid\":%" PRIu64 ",\"tid\":0,\"args\":{\"%s\":";
    const struct sp_member *member = relay->member;
    uint64_t pid = new_pid(relay, process);
    struct sp_text *name = &relay->scratch;
    sp_text_reset(name);
    sp_text_format(name, "%s%s%s%s", member->title, *member->gaps ? " (partial)" : "",
                   process->name.length ? ": " : "", sp_text_string(&process->name));
    sp_text_format(relay->out, start, "name", pid, "name");
    sp_text_json(relay->out, sp_text_string(name));
    sp_text_add(relay->out, "}}");
    sp_text_format(relay->out, start, "sort_index", pid, "sort_index");
    sp_text_format(relay->out, "%" PRIu64 "}}", pid);
}

void sp_relay_close(struct sp_relay *relay)
{
    SP_VEC_EACH (process, &relay->processes) {
        if (process->has_events)
            announce(relay, process);
        sp_text_free(&process->name);
    }
    relay->out->failed |= relay->scratch.failed;
    SP_VEC_FREE(&relay->processes);
    sp_map_clear(&relay->slots);
    sp_text_free(&relay->scratch);
    sp_json_close(&relay->json);
}
