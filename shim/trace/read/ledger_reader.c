#include "trace/read/ledger_reader.h"

#define LONGEST_LINE ((size_t)8 << 20)

#define FIELD(name, type)                                                   \
    {                                                                       \
        "/" #name, SP_FIELD_##type, offsetof(struct sp_ledger_record, name) \
    }

static const struct sp_json_field fields[] = {
    FIELD(type, TEXT),        FIELD(phase, TEXT),
    FIELD(role, TEXT),        FIELD(trace, TEXT),
    FIELD(started_ns, COUNT), FIELD(step, COUNT),
    FIELD(launches, COUNT),   FIELD(start_ns, COUNT),
    FIELD(dur_ns, COUNT),     {0},
};

static bool take_token(void *record, const struct sp_json_token *token)
{
    return sp_json_fields_take(fields, record, token->path, token);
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
    struct sp_json_stream json;
    sp_json_fields_reset(fields, &reader->record);
    if (sp_json_open(&json, take_token, &reader->record) && length > 0 &&
        sp_json_feed(&json, at, length) && json.ended && reader->record.type.length > 0)
        reader->stopped = !reader->visit(reader->context, &reader->record);
    sp_json_close(&json);
    sp_text_reset(&reader->line);
}

bool sp_ledger_reader_feed(struct sp_ledger_reader *reader, const void *bytes, size_t count)
{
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
