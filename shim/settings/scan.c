#include "settings/scan.h"

#include <stddef.h>

static void skip_spaces(const char **at)
{
    while (**at == ' ' || **at == '\t')
        (*at)++;
}

bool sp_take(const char **at, const char *word)
{
    const char *next = *at;
    skip_spaces(&next);
    for (; *word; word++, next++) {
        bool upper = *next >= 'A' && *next <= 'Z';
        if ((upper ? *next - 'A' + 'a' : *next) != *word)
            return false;
    }
    skip_spaces(&next);
    *at = next;
    return true;
}

bool sp_take_key(const char **at, const char *word)
{
    const char *next = *at;
    if (!sp_take(&next, word) || !sp_take(&next, "="))
        return false;
    *at = next;
    return true;
}

const char *sp_take_number(const char **at, uint64_t most, uint64_t *number)
{
    skip_spaces(at);
    if (**at == '-' && sp_is_digit((*at)[1]))
        return "it cannot be negative";
    if (!sp_is_digit(**at))
        return "expected a whole number";
    for (*number = 0; sp_is_digit(**at); (*at)++) {
        *number = *number * 10 + (uint64_t)(**at - '0');
        if (*number > most)
            return "the number is too large";
    }
    skip_spaces(at);
    return NULL;
}
