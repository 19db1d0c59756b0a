/* Members of a JSON object that already has one: each starts with a comma. */
#ifndef SP_TRACE_JSON_H
#define SP_TRACE_JSON_H

#include "base/text.h"

/* Inline, so that the length of each literal key is known at compile time. */
SP_INLINE void sp_json_key(struct sp_text *text, const char *key)
{
    size_t length = strlen(key);
    char *at = sp_text_extend(text, length + 4);
    if (!at)
        return;
    at[0] = ',';
    at[1] = '"';
    memcpy(at + 2, key, length); // NOLINT(bugprone-not-null-terminated-result)
    at[length + 2] = '"';
    at[length + 3] = ':';
}

SP_INLINE void sp_json_number(struct sp_text *text, const char *key, uint64_t value)
{
    sp_json_key(text, key);
    sp_text_number(text, value);
}

SP_INLINE void sp_json_bool(struct sp_text *text, const char *key, bool value)
{
    sp_json_key(text, key);
    sp_text_add(text, value ? "true" : "false");
}

/* NULL gives null. */
SP_INLINE void sp_json_string(struct sp_text *text, const char *key, const char *value)
{
    sp_json_key(text, key);
    if (value)
        sp_text_json(text, value);
    else
        sp_text_add(text, "null");
}

#endif
