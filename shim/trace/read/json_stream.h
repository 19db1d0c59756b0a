/*
 * Streaming JSON, by yajl. Each value is named by its path, as in /args/step; an element of an
 * array is named #. Memory is bounded by the longest token.
 */
#ifndef SP_TRACE_READ_JSON_STREAM_H
#define SP_TRACE_READ_JSON_STREAM_H

#include "base/text.h"

#define SP_JSON_DEEPEST 32
#define SP_JSON_LONGEST_KEY 40
/* A number field whose value is missing, negative, too large or no number. */
#define SP_ABSENT UINT64_MAX

enum sp_json_kind {
    SP_JSON_NULL,
    SP_JSON_FALSE,
    SP_JSON_TRUE,
    SP_JSON_NUMBER,
    SP_JSON_STRING,
    SP_JSON_OBJECT,
    SP_JSON_ARRAY,
    SP_JSON_END, /* of the object or array with this path */
};

struct sp_json_token {
    enum sp_json_kind kind;
    const char *path;
    const char *bytes; /* of a number or string, not ended by NUL */
    size_t length;
    uint64_t end; /* how many bytes of the stream lead up to the token's end */
};

/* False stops the stream. */
typedef bool (*sp_json_visitor)(void *context, const struct sp_json_token *token);

struct sp_json_stream {
    bool ended; /* the outermost object or array has closed */

    struct yajl_handle_t *parser;
    sp_json_visitor visit;
    void *context;
    uint64_t fed;
    size_t depth, path_lengths[SP_JSON_DEEPEST];
    char path[SP_JSON_DEEPEST * (SP_JSON_LONGEST_KEY + 1) + 1];
};

/* False if memory has run out. The stream must not move, and is always closed. */
bool sp_json_open(struct sp_json_stream *stream, sp_json_visitor visit, void *context);
/* False for bad JSON, for nesting beyond SP_JSON_DEEPEST, or if the visitor has stopped it. */
bool sp_json_feed(struct sp_json_stream *stream, const char *bytes, size_t count);
void sp_json_close(struct sp_json_stream *stream);

/* A table of fields says which values fill which members of a record. It ends with a row of zeros.
 */
struct sp_json_field {
    const char *path;
    enum {
        SP_FIELD_COUNT,        /* uint64_t */
        SP_FIELD_MICROSECONDS, /* uint64_t, as nanoseconds */
        SP_FIELD_TEXT,         /* struct sp_text */
        SP_FIELD_FLAG,         /* bool */
    } type;
    size_t offset;
};

/* Makes numbers SP_ABSENT, texts empty and flags false. The record starts as all zeros. */
void sp_json_fields_reset(const struct sp_json_field *fields, void *record);
/* Stores the token, if `path` names a field. False if memory has run out. */
bool sp_json_fields_take(const struct sp_json_field *fields, void *record, const char *path,
                         const struct sp_json_token *token);
void sp_json_fields_free(const struct sp_json_field *fields, void *record);

static inline bool sp_text_is(const struct sp_text *text, const char *string)
{
    return strcmp(sp_text_string(text), string) == 0;
}

#endif
