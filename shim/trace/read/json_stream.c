#include "trace/read/json_stream.h"

#include <yajl/yajl_parse.h>

#define DIGITS_OF_NANOSECONDS 3

static bool emit(struct sp_json_stream *stream, enum sp_json_kind kind, const void *bytes,
                 size_t length)
{
    struct sp_json_token token = {kind, stream->path, bytes, length,
                                  stream->fed + yajl_get_bytes_consumed(stream->parser)};
    return stream->visit(stream->context, &token);
}

static int on_null(void *stream)
{
    return emit(stream, SP_JSON_NULL, NULL, 0);
}

static int on_boolean(void *stream, int value)
{
    return emit(stream, value ? SP_JSON_TRUE : SP_JSON_FALSE, NULL, 0);
}

static int on_number(void *stream, const char *digits, size_t length)
{
    return emit(stream, SP_JSON_NUMBER, digits, length);
}

static int on_string(void *stream, const unsigned char *bytes, size_t length)
{
    return emit(stream, SP_JSON_STRING, bytes, length);
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
    struct sp_json_stream *stream = context;
    /* Such a key is none of ours, and must not pass for a path. */
    if (length > SP_JSON_LONGEST_KEY || memchr(key, '/', length) || memchr(key, '\0', length))
        length = 0;
    char *end = stream->path + stream->path_lengths[stream->depth - 1];
    *end++ = '/';
    memcpy(end, key, length);
    end[length] = '\0';
    return true;
}

static bool descend(struct sp_json_stream *stream, enum sp_json_kind kind)
{
    if (stream->depth == SP_JSON_DEEPEST || !emit(stream, kind, NULL, 0))
        return false;
    stream->path_lengths[stream->depth++] = strlen(stream->path);
    return true;
}

static int on_object(void *stream)
{
    return descend(stream, SP_JSON_OBJECT);
}

static int on_array(void *stream)
{
    return descend(stream, SP_JSON_ARRAY) && on_key(stream, (const unsigned char *)"#", 1);
}

static int on_end(void *context)
{
    struct sp_json_stream *stream = context;
    stream->path[stream->path_lengths[--stream->depth]] = '\0';
    stream->ended = stream->depth == 0;
    return emit(stream, SP_JSON_END, NULL, 0);
}

bool sp_json_open(struct sp_json_stream *stream, sp_json_visitor visit, void *context)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_end,
    };
    *stream = (struct sp_json_stream){.visit = visit, .context = context};
    stream->parser = yajl_alloc(&callbacks, NULL, stream);
    return stream->parser != NULL;
}

bool sp_json_feed(struct sp_json_stream *stream, const char *bytes, size_t count)
{
    yajl_status status = yajl_parse(stream->parser, (const unsigned char *)bytes, count);
    stream->fed += count;
    return status == yajl_status_ok;
}

void sp_json_close(struct sp_json_stream *stream)
{
    if (stream->parser)
        yajl_free(stream->parser);
    stream->parser = NULL;
}

/* Exact, where a double would lose the nanoseconds of a Unix time. Further decimals are cut. */
static uint64_t scaled_number(const struct sp_json_token *token, int decimals)
{
    if (token->kind != SP_JSON_NUMBER)
        return SP_ABSENT;
    uint64_t value = 0;
    bool in_fraction = false;
    for (size_t i = 0; i < token->length || decimals > 0; i++) {
        char digit = i < token->length ? token->bytes[i] : '0';
        in_fraction = in_fraction || digit == '.' || i >= token->length;
        if (digit != '.' && (digit < '0' || digit > '9'))
            return SP_ABSENT;
        if (digit == '.' || (in_fraction && decimals == 0))
            continue;
        /* Half the range, so that a start and a length can always be added. */
        if (value > INT64_MAX / 10 - 1)
            return SP_ABSENT;
        value = value * 10 + (uint64_t)(digit - '0');
        decimals -= in_fraction;
    }
    return value;
}

static bool store(const struct sp_json_field *field, void *record,
                  const struct sp_json_token *token)
{
    void *member = (char *)record + field->offset;
    if (field->type == SP_FIELD_TEXT) {
        struct sp_text *text = member;
        sp_text_reset(text);
        if (token->kind == SP_JSON_STRING)
            sp_text_bytes(text, token->bytes, token->length);
        return !text->failed;
    }
    if (field->type == SP_FIELD_FLAG)
        *(bool *)member = token->kind == SP_JSON_TRUE;
    else
        *(uint64_t *)member =
            scaled_number(token, field->type == SP_FIELD_COUNT ? 0 : DIGITS_OF_NANOSECONDS);
    return true;
}

void sp_json_fields_reset(const struct sp_json_field *fields, void *record)
{
    for (; fields->path; fields++)
        store(fields, record, &(struct sp_json_token){.kind = SP_JSON_NULL});
}

bool sp_json_fields_take(const struct sp_json_field *fields, void *record, const char *path,
                         const struct sp_json_token *token)
{
    for (; *path && fields->path; fields++) {
        if (fields->path[1] == path[1] && strcmp(fields->path, path) == 0)
            return store(fields, record, token);
    }
    return true;
}

void sp_json_fields_free(const struct sp_json_field *fields, void *record)
{
    for (; fields->path; fields++) {
        if (fields->type == SP_FIELD_TEXT)
            sp_text_free((struct sp_text *)((char *)record + fields->offset));
    }
}
