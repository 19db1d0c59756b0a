/* A growable string. Nothing here depends on the host's locale. */
#ifndef SP_BASE_TEXT_H
#define SP_BASE_TEXT_H

#include "base/compiler.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* All zeros is the empty string. If memory runs out, `failed` is set and the text stops growing. */
struct sp_text {
    char *data;
    size_t length, capacity;
    bool failed;
};

static inline bool sp_starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

void sp_text_bytes(struct sp_text *text, const char *bytes, size_t count);

/* Adds `count` bytes for the caller to fill. NULL if memory has run out. */
char *sp_text_extend(struct sp_text *text, size_t count);

static inline void sp_text_add(struct sp_text *text, const char *string)
{
    sp_text_bytes(text, string, strlen(string));
}

/* Never give it a floating-point conversion: the locale may have a decimal comma. */
SP_PRINTF(2) void sp_text_format(struct sp_text *text, const char *format, ...);
void sp_text_vformat(struct sp_text *text, const char *format, va_list arguments);

void sp_text_number(struct sp_text *text, uint64_t number);
/* For people: 1,412. */
void sp_text_grouped(struct sp_text *text, uint64_t number);
/* `scaled` / 10^decimals, as in 12.500. */
void sp_text_fixed(struct sp_text *text, uint64_t scaled, int decimals);
/* For people: 410 ms. */
void sp_text_duration(struct sp_text *text, uint64_t ns);
/* Someone else's text, made safe for one terminal line and cut to about `limit` bytes. */
void sp_text_excerpt(struct sp_text *text, const char *string, size_t limit);
/* A quoted JSON string. Bytes that are not UTF-8 become U+FFFD. */
void sp_text_json(struct sp_text *text, const char *string);

/* Never NULL; valid until the text next changes. */
const char *sp_text_string(const struct sp_text *text);
void sp_text_reset(struct sp_text *text);
void sp_text_free(struct sp_text *text);

#endif
