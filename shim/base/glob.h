#ifndef SP_BASE_GLOB_H
#define SP_BASE_GLOB_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/*
 * `*` matches any bytes and `?` one byte; everything else is literal, since kernel and range names
 * are full of brackets. Unlike fnmatch(), it neither allocates nor consults the locale.
 */
bool sp_glob_match(const char *pattern, const char *text);
/* The pattern is `length` bytes of a longer string. */
bool sp_glob_match_part(const char *pattern, size_t length, const char *text);

/* Of an empty string, its terminator. */
static inline const char *sp_last_byte(const char *text)
{
    return text + strlen(text) - (*text != '\0');
}

/* False only if the bytes pointed at, both first or both last, rule a match out. */
static inline bool sp_glob_may_match(const char *pattern, const char *text)
{
    return *pattern == *text || *pattern == '*' || *pattern == '?';
}

#endif
