#include "trace/read/json_stream.h"

#include <yajl/yajl_parse.h>

#define DIGITS_OF_NANOSECONDS 3
/* Half the range, so that a start and a length can always be added. */
#define MOST_BEFORE_A_DIGIT (INT64_MAX / 10 - 1)
#define MOST_EXPONENT 10000
#define DIGITS_THAT_ALWAYS_FIT 18

static bool emit(struct sp_json_stream *stream, enum sp_json_kind kind, const void *bytes,
                 size_t length)
{
    struct sp_json_token token = {
        .kind = kind,
        .path = stream->path,
        .path_length = stream->path_length,
        .depth = stream->depth,
        .bytes = bytes,
        .length = length,
        .end = stream->fed + yajl_get_bytes_consumed(stream->parser),
    };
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
    size_t parent = stream->path_lengths[stream->depth - 1];
    char *end = stream->path + parent;
    *end++ = '/';
    size_t copied = 0;
    size_t room = length <= SP_JSON_LONGEST_KEY ? length : 0;
    /* Letters pass at the first comparison. */
    for (; copied < room && (SP_LIKELY(key[copied] > '/') || (key[copied] && key[copied] != '/'));
         copied++)
        end[copied] = (char)key[copied];
    /* Such a key is none of ours, and must not pass for a path. */
    if (copied < length)
        copied = 0;
    end[copied] = '\0';
    stream->path_length = parent + 1 + copied;
    return true;
}

static bool descend(struct sp_json_stream *stream, enum sp_json_kind kind)
{
    stream->is_too_deep = stream->depth == SP_JSON_DEEPEST;
    if (stream->is_too_deep || !emit(stream, kind, NULL, 0))
        return false;
    stream->path_lengths[stream->depth++] = stream->path_length;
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
    stream->path_length = stream->path_lengths[--stream->depth];
    stream->path[stream->path_length] = '\0';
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

void sp_json_allow_any_bytes(struct sp_json_stream *stream)
{
    yajl_config(stream->parser, yajl_dont_validate_strings, 1);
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

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* From the e of a JSON number. */
static long exponent_of(const char *at, const char *end)
{
    long exponent = 0;
    for (const char *digit = at; digit < end; digit++) {
        if (is_digit(*digit))
            exponent = SP_MIN(exponent * 10 + (*digit - '0'), MOST_EXPONENT);
    }
    return at < end && at[1] == '-' ? -exponent : exponent;
}

/*
 * A JSON number without a sign, times 10^decimals, to the nearest whole. It is exact, where a
 * double would lose the nanoseconds of a Unix time.
 */
static uint64_t rounded_digits(const char *at, const char *end, int decimals)
{
    const char *point = at;
    while (point < end && is_digit(*point))
        point++;
    const char *last = point;
    while (last < end && (is_digit(*last) || *last == '.'))
        last++;
    uint64_t value = 0;
    long wanted = (point - at) + decimals + exponent_of(last, end);
    for (; wanted > 0 && (at < last || value > 0); wanted--) {
        at += at == point && at < last;
        if (value > MOST_BEFORE_A_DIGIT)
            return SP_ABSENT;
        value = value * 10 + (at < last ? (uint64_t)(*at++ - '0') : 0);
    }
    at += at == point && at < last;
    return value + (wanted == 0 && at < last && *at >= '5');
}

SP_INLINE const char *add_digits(uint64_t *value, const char *at, const char *end)
{
    for (; at < end && is_digit(*at); at++)
        *value = *value * 10 + (uint64_t)(*at - '0');
    return at;
}

/* The same, in one pass for the usual number: a short one, with no exponent and nothing to round.
 */
SP_INLINE uint64_t scaled_digits(const char *at, const char *end, int decimals)
{
    uint64_t value = 0;
    const char *point = add_digits(&value, at, end);
    const char *fraction = point + (point < end && *point == '.');
    if (point - at + decimals > DIGITS_THAT_ALWAYS_FIT || end - fraction > decimals ||
        add_digits(&value, fraction, end) != end)
        return rounded_digits(at, end, decimals);
    for (long given = end - fraction; given < decimals; given++)
        value *= 10;
    return value;
}

SP_INLINE uint64_t scaled_number(const struct sp_json_token *token, int decimals)
{
    if (token->kind != SP_JSON_NUMBER || token->bytes[0] == '-')
        return SP_ABSENT;
    return scaled_digits(token->bytes, token->bytes + token->length, decimals);
}

/* Some writers quote their numbers, and viewers accept that. Only plain decimals are taken. */
static uint64_t quoted_number(const struct sp_json_token *token, int decimals)
{
    size_t points = 0;
    for (size_t i = 0; i < token->length; i++) {
        if (!is_digit(token->bytes[i]) && (token->bytes[i] != '.' || ++points > 1))
            return SP_ABSENT;
    }
    if (token->length == points)
        return SP_ABSENT;
    return rounded_digits(token->bytes, token->bytes + token->length, decimals);
}

SP_INLINE uint64_t quotable_number(const struct sp_json_token *token, int decimals)
{
    return token->kind == SP_JSON_STRING ? quoted_number(token, decimals)
                                         : scaled_number(token, decimals);
}

static int64_t signed_number(const struct sp_json_token *token)
{
    if (token->kind != SP_JSON_NUMBER)
        return SP_ABSENT_SIGNED;
    bool is_negative = token->bytes[0] == '-';
    uint64_t size = scaled_digits(token->bytes + is_negative, token->bytes + token->length, 0);
    if (size == SP_ABSENT)
        return SP_ABSENT_SIGNED;
    return is_negative ? -(int64_t)size : (int64_t)size;
}

uint64_t sp_json_id(const struct sp_json_token *token)
{
    if (token->kind != SP_JSON_NUMBER && token->kind != SP_JSON_STRING)
        return SP_ABSENT;
    uint64_t number = scaled_number(token, 0);
    if (number != SP_ABSENT)
        return number;
    /* Digits give their own value, and other bytes a hash. */
    uint64_t id = token->length == 0 ? INT64_MAX : 0;
    for (size_t i = 0; i < token->length; i++) {
        unsigned char byte = (unsigned char)token->bytes[i];
        id = is_digit((char)byte) ? id * 10 + (byte - '0')
                                  : (id + byte) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return id & INT64_MAX;
}

SP_INLINE bool store(const struct sp_json_field *field, void *record,
                     const struct sp_json_token *token)
{
    void *member = (char *)record + field->offset;
    struct sp_text *text = member;
    switch (field->type) {
    case SP_FIELD_TEXT:
        sp_text_reset(text);
        if (token->kind == SP_JSON_STRING)
            sp_text_bytes(text, token->bytes, token->length);
        return !text->failed;
    case SP_FIELD_FLAG:
        *(bool *)member = token->kind == SP_JSON_TRUE;
        break;
    case SP_FIELD_SIGNED:
        *(int64_t *)member = signed_number(token);
        break;
    case SP_FIELD_ID:
        *(uint64_t *)member = sp_json_id(token);
        break;
    case SP_FIELD_COUNT:
        *(uint64_t *)member = quotable_number(token, 0);
        break;
    case SP_FIELD_MICROSECONDS:
        *(uint64_t *)member = quotable_number(token, DIGITS_OF_NANOSECONDS);
        break;
    }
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

static uint8_t first_slot(const char *path, size_t length)
{
    return (uint8_t)(length * 37 + (size_t)path[length - 1] * 5 + (size_t)path[length / 2] * 11);
}

void sp_json_index_init(struct sp_json_index *index, const struct sp_json_field *fields)
{
    *index = (struct sp_json_index){0};
    for (; fields->path; fields++) {
        uint8_t slot = first_slot(fields->path, strlen(fields->path));
        while (index->slots[slot])
            slot++;
        index->slots[slot] = fields;
    }
}

bool sp_json_index_take(const struct sp_json_index *index, void *record, size_t skipped,
                        const struct sp_json_token *token)
{
    const char *path = token->path + skipped;
    uint8_t slot = first_slot(path, token->path_length - skipped);
    for (const struct sp_json_field *field; (field = index->slots[slot]); slot++) {
        if (strcmp(field->path, path) == 0)
            return store(field, record, token);
    }
    return true;
}
