#include "trace/read/trace_reader.h"

#include "trace/read/decoder.h"
#include "trace/read/mender.h"
#include "trace/read/unpacker.h"

#include <stdlib.h>

/* Of an event, the header or the closing. */
#define LONGEST_PART ((size_t)8 << 20)
/* PyTorch lists every process group's ranks in the header, which may be pretty-printed. */
#define LONGEST_FOREIGN_HEADER ((size_t)64 << 20)
/* yajl scans an unfinished token afresh with each chunk, so the cost is quadratic. */
#define LONGEST_TOKEN ((size_t)2 << 20)
/* Traces shrink up to 40 times, and endless repetition about 300 to 1,000 times. */
#define MOST_EXPANSION 150
#define EXPANSION_JUDGED_FROM ((uint64_t)128 << 20)
/* Damaged deflate data can decode to a plausible event, so each waits for some sound successors. */
#define HELD_EVENTS 3
#define EVENTS "/traceEvents"
#define NO_EVENTS "it has no traceEvents array"

struct sp_trace_reader {
    const struct sp_trace_visitor *visitor;
    void *context;
    enum sp_trace_state state; /* SP_TRACE_CUT while it reads on */
    const char *problem;

    struct sp_unpacker unpacker;
    struct sp_decoder decoder;
    struct sp_mender mender;
    struct sp_json_stream json;
    bool is_verified; /* the whole text has passed gzip's checksum */
    enum {
        IN_HEADER,
        IN_EVENTS,
        IN_CLOSING
    } section;
    size_t event_depth, event_path_length;
    /* The text from `kept_from` on. What lies before `needed_from` goes after each chunk. */
    struct sp_text kept;
    uint64_t kept_from, needed_from, object_from, token_end;

    struct sp_trace_header header;
    struct sp_json_index event_index;
    struct sp_trace_event events[HELD_EVENTS + 1];
    uint64_t events_read, events_visited;
    struct sp_trace_closing closing;
};

static bool stop(struct sp_trace_reader *reader, enum sp_trace_state state)
{
    if (reader->state == SP_TRACE_CUT)
        reader->state = state;
    return false;
}

static bool stop_at_damage(struct sp_trace_reader *reader, const char *problem)
{
    if (reader->state == SP_TRACE_CUT)
        reader->problem = problem;
    return stop(reader, reader->section == IN_HEADER ? SP_TRACE_FOREIGN : SP_TRACE_DAMAGED);
}

static bool check_memory(struct sp_trace_reader *reader, bool had_enough)
{
    return had_enough || stop(reader, SP_TRACE_NO_MEMORY);
}

static bool copy_text(struct sp_trace_reader *reader, struct sp_text *text, uint64_t from,
                      uint64_t to)
{
    if (reader->visitor->needs_no_json)
        return true;
    sp_text_reset(text);
    sp_text_bytes(text, reader->kept.data + (from - reader->kept_from), (size_t)(to - from));
    return check_memory(reader, !text->failed);
}

static bool visit_events(struct sp_trace_reader *reader, uint64_t held)
{
    while (reader->events_read - reader->events_visited > held) {
        size_t slot = reader->events_visited++ % SP_COUNT(reader->events);
        if (!reader->visitor->event(reader->context, &reader->events[slot])) {
            reader->state = SP_TRACE_STOPPED;
            return false;
        }
    }
    return true;
}

static bool take_member(struct sp_trace_reader *reader, const struct sp_json_token *token)
{
    bool is_anywhere = reader->visitor->takes_any_form;
    if ((is_anywhere || reader->section == IN_HEADER) && !sp_header_take(&reader->header, token))
        return stop(reader, SP_TRACE_NO_MEMORY);
    return (!is_anywhere && reader->section == IN_HEADER) ||
           check_memory(reader, sp_json_fields_take(sp_closing_fields, &reader->closing,
                                                    token->path, token));
}

static bool take_in_header(struct sp_trace_reader *reader, const struct sp_json_token *token)
{
    struct sp_trace_header *header = &reader->header;
    bool is_array = token->kind == SP_JSON_ARRAY;
    bool is_bare_array = token->depth == 0 && is_array && reader->visitor->takes_any_form;
    if (token->depth == 0 && !is_bare_array)
        return token->kind == SP_JSON_OBJECT || stop_at_damage(reader, NO_EVENTS);
    if (!is_bare_array && (!is_array || strcmp(token->path, EVENTS) != 0))
        return take_member(reader, token);
    reader->section = IN_EVENTS;
    reader->needed_from = token->end;
    reader->event_depth = token->depth + 1;
    reader->event_path_length = token->path_length + strlen("/#");
    return copy_text(reader, &header->json, 0, token->end) &&
           (!reader->visitor->header || reader->visitor->header(reader->context, header) ||
            stop(reader, SP_TRACE_STOPPED));
}

static bool take_in_events(struct sp_trace_reader *reader, const struct sp_json_token *token)
{
    struct sp_trace_event *event = &reader->events[reader->events_read % SP_COUNT(reader->events)];
    if (token->depth > reader->event_depth)
        return check_memory(reader, sp_json_index_take(&reader->event_index, event,
                                                       reader->event_path_length, token));
    if (token->depth < reader->event_depth) {
        reader->section = IN_CLOSING;
        reader->needed_from = token->end - 1;
        return true;
    }
    if (token->kind == SP_JSON_OBJECT) {
        reader->needed_from = token->end - 1;
        sp_json_fields_reset(sp_event_fields, event);
        return true;
    }
    if (token->kind != SP_JSON_END)
        return stop_at_damage(reader, "an event is not a JSON object");
    if (!copy_text(reader, &event->json, reader->needed_from, token->end))
        return false;
    reader->needed_from = token->end;
    reader->events_read++;
    return visit_events(reader, HELD_EVENTS);
}

static bool take_in_closing(struct sp_trace_reader *reader, const struct sp_json_token *token)
{
    struct sp_trace_closing *closing = &reader->closing;
    if (token->depth == 0)
        return copy_text(reader, &closing->json, reader->needed_from, token->end);
    if (strcmp(token->path, "/stepprof") != 0)
        return take_member(reader, token);
    if (token->kind == SP_JSON_END)
        return copy_text(reader, &closing->object, reader->object_from, token->end);
    reader->object_from = token->end - 1;
    return token->kind == SP_JSON_OBJECT ||
           stop_at_damage(reader, "its stepprof member is not an object");
}

static bool take_token(void *context, const struct sp_json_token *token)
{
    struct sp_trace_reader *reader = context;
    reader->token_end = token->end;
    if (reader->section == IN_EVENTS)
        return take_in_events(reader, token);
    return (reader->section == IN_HEADER ? take_in_header : take_in_closing)(reader, token);
}

/* NULL if the text so far is of a size that a trace may have. */
static const char *excess(const struct sp_trace_reader *reader)
{
    const struct sp_unpacker *unpacker = &reader->unpacker;
    bool is_any = reader->visitor->takes_any_form;
    if (reader->json.fed - reader->needed_from >
        (is_any && reader->section != IN_EVENTS ? LONGEST_FOREIGN_HEADER : LONGEST_PART))
        return reader->section == IN_HEADER ? "no traceEvents array starts in its first 64 MiB"
                                            : "an event or other member is absurdly long";
    if (is_any && reader->json.fed - reader->token_end > LONGEST_TOKEN)
        return "a string, number or blank is over 2 MiB long";
    if (is_any && unpacker->is_gzip && unpacker->bytes_out > EXPANSION_JUDGED_FROM &&
        unpacker->bytes_out / MOST_EXPANSION > unpacker->bytes_inflated)
        return "it expands over 150 times, which no real trace does";
    return NULL;
}

static bool keep_text(struct sp_trace_reader *reader, const char *bytes, size_t count)
{
    struct sp_text *kept = &reader->kept;
    size_t spent = (size_t)(reader->needed_from - reader->kept_from);
    if (spent > 0) {
        kept->length -= spent;
        memmove(kept->data, kept->data + spent, kept->length);
        reader->kept_from = reader->needed_from;
    }
    sp_text_bytes(kept, bytes, count);
    return check_memory(reader, !kept->failed);
}

static bool take_text(void *context, const char *bytes, size_t count)
{
    struct sp_trace_reader *reader = context;
    const struct sp_trace_visitor *visitor = reader->visitor;
    if (excess(reader))
        return stop_at_damage(reader, excess(reader));
    if (visitor->takes_any_form && !sp_decode(&reader->decoder, &bytes, &count))
        return stop(reader, SP_TRACE_NO_MEMORY);
    if (visitor->mends && !sp_mend(&reader->mender, &bytes, &count))
        return stop(reader, SP_TRACE_NO_MEMORY);
    if (!visitor->needs_no_json && !keep_text(reader, bytes, count))
        return false;
    if (sp_json_feed(&reader->json, bytes, count))
        return true;
    if (reader->json.is_too_deep)
        return stop_at_damage(reader, "it is nested more than 32 deep");
    if (!reader->json.ended)
        return stop_at_damage(reader, SP_BAD_JSON);
    return (!visitor->takes_any_form || visit_events(reader, 0)) &&
           stop_at_damage(reader, "more text follows the end of the trace");
}

static bool vouch(void *reader)
{
    return visit_events(reader, 0);
}

static bool is_whole(void *reader)
{
    return ((struct sp_trace_reader *)reader)->json.ended;
}

/* A second trace in the same file must not be passed over in silence. */
static bool end_member(void *context)
{
    struct sp_trace_reader *reader = context;
    reader->is_verified = reader->json.ended;
    return !reader->is_verified || reader->visitor->takes_any_form || stop(reader, SP_TRACE_WHOLE);
}

static void note_unpacking(struct sp_trace_reader *reader)
{
    enum sp_unpacking state = reader->unpacker.state;
    if (state == SP_UNPACKING_NO_MEMORY)
        stop(reader, SP_TRACE_NO_MEMORY);
    else if (state != SP_UNPACKING_GOES_ON && reader->is_verified)
        stop(reader, SP_TRACE_WHOLE);
    else if (state == SP_UNPACKING_BAD_CHECKSUM)
        stop(reader, SP_TRACE_CORRUPT);
    else if (state == SP_UNPACKING_DAMAGED)
        stop_at_damage(reader, "its gzip data is damaged");
}

struct sp_trace_reader *sp_trace_reader_open(const struct sp_trace_visitor *visitor, void *context)
{
    static const struct sp_text_sink sink = {take_text, vouch, is_whole, end_member};
    struct sp_trace_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return NULL;
    reader->visitor = visitor;
    reader->context = context;
    reader->state = SP_TRACE_CUT;
    reader->problem = "";
    sp_json_fields_reset(sp_header_fields, &reader->header);
    sp_json_fields_reset(sp_closing_fields, &reader->closing);
    sp_json_index_init(&reader->event_index, sp_event_fields);
    if (!sp_json_open(&reader->json, take_token, reader) ||
        !sp_unpacker_open(&reader->unpacker, &sink, reader)) {
        sp_trace_reader_free(reader);
        return NULL;
    }
    reader->unpacker.takes_inner_zeros = visitor->takes_any_form;
    if (visitor->takes_any_form)
        sp_json_allow_any_bytes(&reader->json);
    return reader;
}

bool sp_trace_reader_feed(struct sp_trace_reader *reader, const void *bytes, size_t count)
{
    sp_unpacker_feed(&reader->unpacker, bytes, count);
    note_unpacking(reader);
    return reader->state == SP_TRACE_CUT;
}

enum sp_trace_state sp_trace_reader_finish(struct sp_trace_reader *reader)
{
    sp_unpacker_finish(&reader->unpacker);
    note_unpacking(reader);
    /* A text as short as {}, or one word, is still held back. */
    if (reader->state == SP_TRACE_CUT && reader->json.fed == 0 && reader->unpacker.bytes_out > 0 &&
        reader->visitor->takes_any_form)
        take_text(reader, "  ", 2);
    if (reader->state == SP_TRACE_CUT && reader->json.ended)
        reader->state = SP_TRACE_WHOLE;
    if (reader->state == SP_TRACE_WHOLE || reader->state == SP_TRACE_CUT ||
        reader->state == SP_TRACE_CORRUPT)
        visit_events(reader, 0);
    return reader->state;
}

const char *sp_trace_reader_problem(const struct sp_trace_reader *reader)
{
    return reader->problem;
}

const struct sp_trace_header *sp_trace_reader_header(const struct sp_trace_reader *reader)
{
    return &reader->header;
}

const struct sp_trace_closing *sp_trace_reader_closing(const struct sp_trace_reader *reader)
{
    return &reader->closing;
}

void sp_trace_reader_free(struct sp_trace_reader *reader)
{
    if (!reader)
        return;
    sp_json_close(&reader->json);
    sp_unpacker_close(&reader->unpacker);
    sp_text_free(&reader->decoder.text);
    sp_text_free(&reader->mender.text);
    sp_text_free(&reader->kept);
    sp_json_fields_free(sp_header_fields, &reader->header);
    sp_text_free(&reader->header.json);
    for (size_t i = 0; i < SP_COUNT(reader->events); i++) {
        sp_json_fields_free(sp_event_fields, &reader->events[i]);
        sp_text_free(&reader->events[i].json);
    }
    sp_json_fields_free(sp_closing_fields, &reader->closing);
    sp_text_free(&reader->closing.json);
    sp_text_free(&reader->closing.object);
    free(reader);
}
