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
#define SP_ABSENT_SIGNED INT64_MIN

static inline uint64_t sp_or_zero(uint64_t number)
{
    return number == SP_ABSENT ? 0 : number;
}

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
    size_t path_length, depth;
    const char *bytes; /* of a number or string, not ended by NUL */
    size_t length;
    uint64_t end; /* how many bytes of the stream lead up to the token's end */
};

/* False stops the stream. */
typedef bool (*sp_json_visitor)(void *context, const struct sp_json_token *token);

struct sp_json_stream {
    bool ended;       /* the outermost object or array has closed */
    bool is_too_deep; /* that is why it stopped */

    struct yajl_handle_t *parser;
    sp_json_visitor visit;
    void *context;
    uint64_t fed;
    size_t depth, path_length, path_lengths[SP_JSON_DEEPEST];
    char path[SP_JSON_DEEPEST * (SP_JSON_LONGEST_KEY + 1) + 1];
};

/* False if memory has run out. The stream must not move, and is always closed. */
bool sp_json_open(struct sp_json_stream *stream, sp_json_visitor visit, void *context);
/* Before the first byte: strings need not be UTF-8. */
void sp_json_allow_any_bytes(struct sp_json_stream *stream);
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
        SP_FIELD_SIGNED,       /* int64_t, or SP_ABSENT_SIGNED */
        SP_FIELD_ID,           /* uint64_t: any number or string; 7 and "7" give the same */
    } type;
    size_t offset;
};

/* Makes numbers SP_ABSENT, texts empty and flags false. The record starts as all zeros. */
void sp_json_fields_reset(const struct sp_json_field *fields, void *record);
/* Stores the token, if `path` names a field. False if memory has run out. */
bool sp_json_fields_take(const struct sp_json_field *fields, void *record, const char *path,
                         const struct sp_json_token *token);
void sp_json_fields_free(const struct sp_json_field *fields, void *record);

/* Finds a field without a search, for a table that is asked about every token of a long file. */
struct sp_json_index {
    const struct sp_json_field *slots[256];
};

/* The table has far fewer rows than the index has slots. */
void sp_json_index_init(struct sp_json_index *index, const struct sp_json_field *fields);
/* As sp_json_fields_take(), for the token's path less its first `skipped` bytes. */
bool sp_json_index_take(const struct sp_json_index *index, void *record, size_t skipped,
                        const struct sp_json_token *token);

/* As a field of type SP_FIELD_ID has it. */
uint64_t sp_json_id(const struct sp_json_token *token);

static inline bool sp_text_is(const struct sp_text *text, const char *string)
{
    return strcmp(sp_text_string(text), string) == 0;
}

#endif
