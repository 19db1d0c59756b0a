#include "trace/read/trace_reader.h"

#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_MAGIC 0x1f
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define AT_BLOCK_END 128 /* in z_stream's data_type */
#define IN_LAST_BLOCK 64
#define CHUNK_BYTES 65536
/* Of an event, the header or the closing. */
#define LONGEST_PART ((size_t)8 << 20)
/* Damaged deflate data can decode to a plausible event, so each waits for some sound successors. */
#define HELD_EVENTS 3
/*
 * A crash can leave zeros where blocks were not written. They can decode to any number of plausible
 * events, so they are never inflated: a sector's worth anywhere, or more than a few at the end.
 */
#define SECTOR_BYTES 512
#define MOST_FINAL_ZEROS 4
#define EVENTS "/traceEvents"
#define EVENT EVENTS "/#"

#define FIELD(record, path, name, type)                                 \
    {                                                                   \
        path, SP_FIELD_##type, offsetof(struct sp_trace_##record, name) \
    }

static const struct sp_json_field header_fields[] = {
    FIELD(header, "/baseTimeNanoseconds", base_unix_ns, COUNT),
    FIELD(header, "/distributedInfo/rank", rank, COUNT),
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

static const struct sp_json_field event_fields[] = {
    FIELD(event, "/ph", ph, TEXT),
    FIELD(event, "/cat", cat, TEXT),
    FIELD(event, "/name", name, TEXT),
    FIELD(event, "/pid", pid, COUNT),
    FIELD(event, "/ts", start_ns, MICROSECONDS),
    FIELD(event, "/dur", dur_ns, MICROSECONDS),
    FIELD(event, "/flow_out", flow_out, FLAG),
    FIELD(event, "/args/step", step, COUNT),
    FIELD(event, "/args/correlation", correlation, COUNT),
    FIELD(event, "/args/device", device, COUNT),
    FIELD(event, "/args/graph id", graph, COUNT),
    FIELD(event, "/args/kernel", kernel, TEXT),
    {0},
};

static const struct sp_json_field closing_fields[] = {
    FIELD(closing, "/stepprof/last_step", last_step, COUNT),
    {0},
};

struct sp_trace_reader {
    const struct sp_trace_visitor *visitor;
    void *context;
    enum sp_trace_state state; /* SP_TRACE_CUT while it reads on */

    enum {
        UNKNOWN,
        PLAIN,
        GZIP
    } encoding;
    z_stream gzip;
    uint64_t length_at_block_end;
    size_t zeros_withheld;

    struct sp_json_stream json;
    enum {
        IN_HEADER,
        IN_EVENTS,
        IN_CLOSING
    } section;
    /* The text from `kept_from` on. What lies before `needed_from` goes after each chunk. */
    struct sp_text kept;
    uint64_t kept_from, needed_from, object_from;

    struct sp_trace_header header;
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

static bool stop_at_damage(struct sp_trace_reader *reader)
{
    return stop(reader, reader->section == IN_HEADER ? SP_TRACE_FOREIGN : SP_TRACE_DAMAGED);
}

static bool copy_text(struct sp_trace_reader *reader, struct sp_text *text, uint64_t from,
                      uint64_t to)
{
    sp_text_reset(text);
    sp_text_bytes(text, reader->kept.data + (from - reader->kept_from), (size_t)(to - from));
    return !text->failed || stop(reader, SP_TRACE_NO_MEMORY);
}

static bool take_field(struct sp_trace_reader *reader, const struct sp_json_field *fields,
                       void *record, const char *path, const struct sp_json_token *token)
{
    return sp_json_fields_take(fields, record, path, token) || stop(reader, SP_TRACE_NO_MEMORY);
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

static bool take_in_header(struct sp_trace_reader *reader, const struct sp_json_token *token)
{
    if (!*token->path)
        return token->kind == SP_JSON_OBJECT;
    if (token->kind != SP_JSON_ARRAY || strcmp(token->path, EVENTS) != 0)
        return take_field(reader, header_fields, &reader->header, token->path, token);
    reader->section = IN_EVENTS;
    reader->needed_from = token->end;
    return copy_text(reader, &reader->header.json, 0, token->end) &&
           (reader->visitor->header(reader->context, &reader->header) ||
            stop(reader, SP_TRACE_STOPPED));
}

static bool take_in_events(struct sp_trace_reader *reader, const struct sp_json_token *token)
{
    if (token->path[strlen(EVENTS)] == '\0') {
        reader->section = IN_CLOSING;
        reader->needed_from = token->end - 1;
        return true;
    }
    struct sp_trace_event *event = &reader->events[reader->events_read % SP_COUNT(reader->events)];
    const char *path = token->path + strlen(EVENT);
    if (*path)
        return take_field(reader, event_fields, event, path, token);
    if (token->kind == SP_JSON_OBJECT) {
        reader->needed_from = token->end - 1;
        sp_json_fields_reset(event_fields, event);
        return true;
    }
    if (token->kind != SP_JSON_END ||
        !copy_text(reader, &event->json, reader->needed_from, token->end))
        return false;
    reader->needed_from = token->end;
    reader->events_read++;
    return visit_events(reader, HELD_EVENTS);
}

static bool take_in_closing(struct sp_trace_reader *reader, const struct sp_json_token *token)
{
    struct sp_trace_closing *closing = &reader->closing;
    if (!*token->path)
        return copy_text(reader, &closing->json, reader->needed_from, token->end);
    if (strcmp(token->path, "/stepprof") != 0)
        return take_field(reader, closing_fields, closing, token->path, token);
    if (token->kind == SP_JSON_END)
        return copy_text(reader, &closing->object, reader->object_from, token->end);
    reader->object_from = token->end - 1;
    return token->kind == SP_JSON_OBJECT;
}

static bool take_token(void *context, const struct sp_json_token *token)
{
    struct sp_trace_reader *reader = context;
    if (reader->section == IN_EVENTS)
        return take_in_events(reader, token);
    return (reader->section == IN_HEADER ? take_in_header : take_in_closing)(reader, token);
}

static bool take_text(struct sp_trace_reader *reader, const char *bytes, size_t count)
{
    struct sp_text *kept = &reader->kept;
    size_t spent = (size_t)(reader->needed_from - reader->kept_from);
    if (spent > 0) {
        kept->length -= spent;
        memmove(kept->data, kept->data + spent, kept->length);
        reader->kept_from = reader->needed_from;
    }
    if (kept->length > LONGEST_PART)
        return stop_at_damage(reader);
    sp_text_bytes(kept, bytes, count);
    if (kept->failed)
        return stop(reader, SP_TRACE_NO_MEMORY);
    return sp_json_feed(&reader->json, kept->data + kept->length - count, count) ||
           stop_at_damage(reader);
}

/* An empty block is where the writer flushed, which vouches for what came before. */
static bool note_block_end(struct sp_trace_reader *reader)
{
    bool is_empty = reader->length_at_block_end == reader->json.fed;
    reader->length_at_block_end = reader->json.fed;
    return !is_empty || visit_events(reader, 0);
}

static bool take_gzip(struct sp_trace_reader *reader, const unsigned char *bytes, size_t count)
{
    z_stream *gzip = &reader->gzip;
    gzip->next_in = bytes;
    gzip->avail_in = (uInt)count;
    for (int status = Z_OK; status != Z_BUF_ERROR;) {
        char text[CHUNK_BYTES];
        gzip->next_out = (Bytef *)text;
        gzip->avail_out = sizeof text;
        status = inflate(gzip, Z_BLOCK);
        size_t length = sizeof text - gzip->avail_out;
        gzip->next_out = NULL;
        if (length > 0 && !take_text(reader, text, length))
            return false;
        if (status == Z_MEM_ERROR)
            return stop(reader, SP_TRACE_NO_MEMORY);
        if (status == Z_DATA_ERROR && reader->json.ended && (gzip->data_type & IN_LAST_BLOCK))
            return stop(reader, SP_TRACE_CORRUPT);
        if (status == Z_DATA_ERROR || status == Z_NEED_DICT)
            return stop_at_damage(reader);
        if (status == Z_STREAM_END && reader->json.ended)
            return stop(reader, SP_TRACE_WHOLE);
        if (status == Z_STREAM_END)
            inflateReset(gzip);
        else if (status == Z_OK && (gzip->data_type & AT_BLOCK_END) && !note_block_end(reader))
            return false;
    }
    return true;
}

static bool release_zeros(struct sp_trace_reader *reader)
{
    static const unsigned char zeros[SECTOR_BYTES];
    size_t count = reader->zeros_withheld;
    reader->zeros_withheld = 0;
    return count == 0 || take_gzip(reader, zeros, count);
}

/* Here it is known where the damage starts, so every event before it is sound. */
static bool stop_at_zeros(struct sp_trace_reader *reader)
{
    if (reader->json.ended)
        return release_zeros(reader);
    return visit_events(reader, 0) && stop_at_damage(reader);
}

static void take_gzip_but_zeros(struct sp_trace_reader *reader, const unsigned char *at,
                                size_t count)
{
    for (const unsigned char *end = at + count; at < end && reader->state == SP_TRACE_CUT;) {
        const unsigned char *zero = memchr(at, 0, (size_t)(end - at));
        if (zero == at) {
            at++;
            if (++reader->zeros_withheld == SECTOR_BYTES)
                stop_at_zeros(reader);
            continue;
        }
        size_t length = (size_t)((zero ? zero : end) - at);
        if (release_zeros(reader))
            take_gzip(reader, at, length);
        at += length;
    }
}

struct sp_trace_reader *sp_trace_reader_open(const struct sp_trace_visitor *visitor, void *context)
{
    struct sp_trace_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return NULL;
    reader->visitor = visitor;
    reader->context = context;
    reader->state = SP_TRACE_CUT;
    sp_json_fields_reset(header_fields, &reader->header);
    sp_json_fields_reset(closing_fields, &reader->closing);
    if (sp_json_open(&reader->json, take_token, reader) &&
        inflateInit2(&reader->gzip, GZIP_WINDOW_BITS) == Z_OK)
        return reader;
    sp_trace_reader_free(reader);
    return NULL;
}

bool sp_trace_reader_feed(struct sp_trace_reader *reader, const void *bytes, size_t count)
{
    const unsigned char *at = bytes;
    if (reader->encoding == UNKNOWN && count > 0)
        reader->encoding = *at == GZIP_MAGIC ? GZIP : PLAIN;
    for (size_t length; count > 0 && reader->state == SP_TRACE_CUT; at += length, count -= length) {
        length = SP_MIN(count, CHUNK_BYTES);
        if (reader->encoding == GZIP)
            take_gzip_but_zeros(reader, at, length);
        else
            take_text(reader, (const char *)at, length);
    }
    return reader->state == SP_TRACE_CUT;
}

enum sp_trace_state sp_trace_reader_finish(struct sp_trace_reader *reader)
{
    if (reader->state == SP_TRACE_CUT && reader->zeros_withheld > MOST_FINAL_ZEROS)
        stop_at_zeros(reader);
    else if (reader->state == SP_TRACE_CUT)
        release_zeros(reader);
    if (reader->state == SP_TRACE_CUT && reader->json.ended)
        reader->state = SP_TRACE_WHOLE;
    if (reader->state == SP_TRACE_WHOLE || reader->state == SP_TRACE_CUT ||
        reader->state == SP_TRACE_CORRUPT)
        visit_events(reader, 0);
    return reader->state;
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
    inflateEnd(&reader->gzip);
    sp_text_free(&reader->kept);
    sp_json_fields_free(header_fields, &reader->header);
    sp_text_free(&reader->header.json);
    for (size_t i = 0; i < SP_COUNT(reader->events); i++) {
        sp_json_fields_free(event_fields, &reader->events[i]);
        sp_text_free(&reader->events[i].json);
    }
    sp_text_free(&reader->closing.json);
    sp_text_free(&reader->closing.object);
    free(reader);
}
