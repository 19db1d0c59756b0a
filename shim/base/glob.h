#ifndef SP_BASE_GLOB_H
#define SP_BASE_GLOB_H

#include <stdbool.h>
#include <stddef.h>

/*
 * `*` matches any bytes and `?` one byte; everything else is literal, since kernel and range names
 * are full of brackets. Unlike fnmatch(), it neither allocates nor consults the locale.
 */
bool sp_glob_match(const char *pattern, const char *text);
/* The pattern is `length` bytes of a longer string. */
bool sp_glob_match_part(const char *pattern, size_t length, const char *text);

#endif
