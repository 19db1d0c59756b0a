#include "support/unicode.h"

#include <string.h>

/* Table 3-7. Bytes after the second are always 80 to BF. */
static const struct form {
    unsigned char first_from, first_to, second_from, second_to, length;
} forms[] = {
    {0x01, 0x7f, 0, 0, 1},       {0xc2, 0xdf, 0x80, 0xbf, 2}, {0xe0, 0xe0, 0xa0, 0xbf, 3},
    {0xe1, 0xec, 0x80, 0xbf, 3}, {0xed, 0xed, 0x80, 0x9f, 3}, {0xee, 0xef, 0x80, 0xbf, 3},
    {0xf0, 0xf0, 0x90, 0xbf, 4}, {0xf1, 0xf3, 0x80, 0xbf, 4}, {0xf4, 0xf4, 0x80, 0x8f, 4},
};

static bool has_form(const unsigned char *bytes, const struct form *form)
{
    bool fits = bytes[0] >= form->first_from && bytes[0] <= form->first_to;
    for (size_t i = 1; fits && i < form->length; i++)
        fits = i == 1 ? bytes[i] >= form->second_from && bytes[i] <= form->second_to
                      : bytes[i] >= 0x80 && bytes[i] <= 0xbf;
    return fits;
}

size_t fuzz_character_length(const char *text)
{
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        if (has_form((const unsigned char *)text, &forms[i]))
            return forms[i].length;
    }
    return 0;
}

bool fuzz_is_utf8(const char *text)
{
    for (size_t length; (length = fuzz_character_length(text));)
        text += length;
    return *text == '\0';
}

bool fuzz_is_printable(const char *text, const char *allowed)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_control = *at < 0x20 || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0);
        if (is_control && !strchr(allowed, *at))
            return false;
    }
    return fuzz_is_utf8(text);
}
