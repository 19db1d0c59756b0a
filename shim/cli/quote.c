#include "cli/quote.h"

#include "cli/words.h"

static bool is_plain(const char *string)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+.,/:@";
    return *string && string[strspn(string, plain)] == '\0';
}

const char *sp_quote_for_sh(const char *string)
{
    return is_plain(string) ? string : sp_format("'%s'", sp_replaced(string, "'", "'\\''"));
}

const char *sp_quote_for_fish(const char *string)
{
    if (is_plain(string))
        return string;
    return sp_format("'%s'", sp_replaced(sp_replaced(string, "\\", "\\\\"), "'", "\\'"));
}
