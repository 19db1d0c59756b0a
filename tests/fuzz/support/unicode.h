/* UTF-8 as the Unicode standard tabulates it, to judge the product's arithmetic by. */
#ifndef FUZZ_UNICODE_H
#define FUZZ_UNICODE_H

#include <stdbool.h>
#include <stddef.h>

/* Of the character that starts there, or 0 if none does. */
size_t fuzz_character_length(const char *text);
bool fuzz_is_utf8(const char *text);
/* UTF-8 with no control character, other than those in `allowed`. */
bool fuzz_is_printable(const char *text, const char *allowed);

#endif
