#include "trace/read/ledger_reader.h"

#include <pthread.h>

#define LONGEST_LINE ((size_t)8 << 20)
#define BOM "\xef\xbb\xbf"

#define FIELD_AT(path, name, type)                                     \
    {                                                                  \
        path, SP_FIELD_##type, offsetof(struct sp_ledger_record, name) \
    }
#define FIELD(name, type) FIELD_AT("/" #name, name, type)

static const struct sp_json_field fields[] = {
    FIELD(type, TEXT),
    FIELD(phase, TEXT),
    FIELD(step, COUNT),
    FIELD(launches, COUNT),
    FIELD(start_ns, COUNT),
    FIELD(dur_ns, COUNT),
    FIELD(sync_ns, COUNT),
    FIELD(time_ns, COUNT),
    FIELD(device, COUNT),
    FIELD(utilisation, COUNT),
    FIELD(memory_mib, COUNT),
    FIELD(why, TEXT),
    FIELD(host, TEXT),
    FIELD(role, TEXT),
    FIELD(command, TEXT),
    FIELD_AT("/settings/RANKS", ranks_setting, TEXT),
    FIELD_AT("/settings/WATCH", watch_setting, TEXT),
    FIELD(format, COUNT),
    FIELD(pid, COUNT),
    FIELD(rank, COUNT),
    FIELD(world_size, COUNT),
    FIELD(started_ns, COUNT),
    FIELD(steps, COUNT),
    FIELD(min_dur_ns, COUNT),
    FIELD(max_dur_ns, COUNT),
    FIELD(slowest_step, COUNT),
    FIELD(first_step, COUNT),
    FIELD(last_step, COUNT),
    FIELD_AT("/summary/step_ns", step_ns, COUNT),
    FIELD(ended_by_exit, FLAG),
    FIELD(tool, TEXT),
    FIELD(trace, TEXT),
    FIELD(complete, FLAG),
    FIELD_AT("/summary/host_only", host_only, FLAG),
    FIELD(before_ns, COUNT),
    FIELD(during_ns, COUNT),
    FIELD(after_ns, COUNT),
    FIELD(text, TEXT),
    FIELD(takes_requests, FLAG),
    FIELD(request, COUNT),
    FIELD(state, TEXT),
    FIELD(free_from, COUNT),
    FIELD(windows, COUNT),
    FIELD(serial, COUNT),
    FIELD(usual_ns, COUNT),
    FIELD(occurrence, COUNT),
    FIELD(passed_over, COUNT),
    FIELD(cause, TEXT),
    FIELD_AT("/at/file", at.file, TEXT),
    FIELD_AT("/at/line", at.line, COUNT),
    FIELD_AT("/after/file", after.file, TEXT),
    FIELD_AT("/after/line", after.line, COUNT),
    FIELD(since_ns, COUNT),
    FIELD(waited_ns, COUNT),
    FIELD(collectives, COUNT),
    FIELD(call, TEXT),
    FIELD(cpu, TEXT),
    FIELD_AT("/last_collective/kernel", collective, TEXT),
    FIELD_AT("/last_collective/time_ns", collective_ns, COUNT),
    FIELD_AT("/last_collective/at/file", collective_at.file, TEXT),
    FIELD_AT("/last_collective/at/line", collective_at.line, COUNT),
    {0},
};

static struct sp_json_index field_index;

static void index_fields(void)
{
    sp_json_index_init(&field_index, fields);
}

struct parse {
    const char *line;
    struct sp_ledger_record *record;
};

static void mark_value(struct sp_ledger_json *value, enum sp_json_kind opener,
                       const struct sp_json_token *token, const char *line)
{
    if (token->kind == opener)
        *value = (struct sp_ledger_json){line + token->end - 1, 0};
    else if (token->kind == SP_JSON_END && value->bytes && value->length == 0)
        value->length = (size_t)(line + token->end - value->bytes);
}

static bool take_token(void *context, const struct sp_json_token *token)
{
    struct parse *parse = context;
    if (token->kind >= SP_JSON_OBJECT && strcmp(token->path, "/analysis") == 0)
        mark_value(&parse->record->analysis, SP_JSON_OBJECT, token, parse->line);
    if (token->kind >= SP_JSON_OBJECT && strcmp(token->path, "/summary/top_kernels") == 0)
        mark_value(&parse->record->top_kernels, SP_JSON_ARRAY, token, parse->line);
    return token->depth == 0 || sp_json_index_take(&field_index, parse->record, 0, token);
}

static bool is_blank(const char *at, size_t length)
{
    while (length > 0 && strchr(" \t\r\n", at[length - 1]))
        length--;
    return length == 0;
}

static void take_line(struct sp_ledger_reader *reader)
{
    const char *at = reader->line.data;
    size_t length = reader->line.failed ? 0 : reader->line.length;
    /* A crash of the machine can leave zeros where the lines before this one were. */
    const char *zero = length > 0 ? memrchr(at, '\0', length) : NULL;
    if (zero) {
        length -= (size_t)(zero + 1 - at);
        at = zero + 1;
    }
    if (length >= strlen(BOM) && memcmp(at, BOM, strlen(BOM)) == 0) {
        length -= strlen(BOM);
        at += strlen(BOM);
    }
    struct sp_json_stream json;
    struct parse parse = {at, &reader->record};
    reader->record.analysis = reader->record.top_kernels = (struct sp_ledger_json){0};
    sp_json_fields_reset(fields, &reader->record);
    bool is_whole = sp_json_open(&json, take_token, &parse) && length > 0 &&
                    sp_json_feed(&json, at, length) && json.ended && reader->record.type.length > 0;
    reader->lines++;
    bool is_damaged = zero || reader->line.failed || !(is_whole || is_blank(at, length));
    if (is_damaged && reader->damaged_lines++ == 0)
        reader->first_damaged_line = reader->lines;
    if (is_whole)
        reader->stopped = !reader->visit(reader->context, &reader->record);
    sp_json_close(&json);
    sp_text_reset(&reader->line);
}

bool sp_ledger_reader_feed(struct sp_ledger_reader *reader, const void *bytes, size_t count)
{
    static pthread_once_t indexed = PTHREAD_ONCE_INIT;
    pthread_once(&indexed, index_fields);
    for (const char *at = bytes; count > 0 && !reader->stopped;) {
        const char *newline = memchr(at, '\n', count);
        size_t length = newline ? (size_t)(newline + 1 - at) : count;
        if (reader->line.length + length > LONGEST_LINE)
            reader->line.failed = true;
        sp_text_bytes(&reader->line, at, length);
        if (newline)
            take_line(reader);
        at += length;
        count -= length;
    }
    return !reader->stopped;
}

void sp_ledger_reader_finish(struct sp_ledger_reader *reader)
{
    sp_ledger_reader_feed(reader, "\n", 1);
    sp_text_free(&reader->line);
    sp_json_fields_free(fields, &reader->record);
}
