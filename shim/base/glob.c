#include "base/glob.h"

bool sp_glob_match(const char *pattern, const char *text)
{
    /* A leading star is tried at every byte, so a look at the last one often saves the most. */
    if (*pattern == '*' && !sp_glob_may_match(sp_last_byte(pattern), sp_last_byte(text)))
        return false;
    return sp_glob_match_part(pattern, strlen(pattern), text);
}

bool sp_glob_match_part(const char *pattern, size_t length, const char *text)
{
    const char *end = pattern + length;
    /* Only the latest star ever needs to take more text. */
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*text) {
        if (pattern < end && *pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (pattern < end && (*pattern == '?' || *pattern == *text)) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    while (pattern < end && *pattern == '*')
        pattern++;
    return pattern == end;
}
