/* Reads the words and numbers that values are made of. Each function moves `*at` past what it took.
 */
#ifndef SP_SETTINGS_SCAN_H
#define SP_SETTINGS_SCAN_H

#include <stdbool.h>
#include <stdint.h>

static inline bool sp_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Takes `word`, in any letter case, and the spaces around it; or does not move. */
bool sp_take(const char **at, const char *word);
/* The same for `word=`. */
bool sp_take_key(const char **at, const char *word);
/* NULL, or a phrase that says what is wrong. */
const char *sp_take_number(const char **at, uint64_t most, uint64_t *number);

#endif
