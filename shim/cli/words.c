#include "cli/words.h"

#include "cli/message.h"

#define LONGEST_SHOWN 400
#define REPLACEMENT "\xef\xbf\xbd"

void sp_out_of_memory(void)
{
    sp_fail("out of memory");
}

const char *sp_keep(struct sp_text *text)
{
    if (text->failed)
        sp_out_of_memory();
    const char *string = sp_text_string(text);
    *text = (struct sp_text){0};
    return string;
}

const char *sp_format(const char *format, ...)
{
    struct sp_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    sp_text_vformat(&text, format, arguments);
    va_end(arguments);
    return sp_keep(&text);
}

const char *sp_replaced(const char *string, const char *old, const char *replacement)
{
    struct sp_text text = {0};
    for (const char *found; (found = strstr(string, old)); string = found + strlen(old)) {
        sp_text_bytes(&text, string, (size_t)(found - string));
        sp_text_add(&text, replacement);
    }
    sp_text_add(&text, string);
    return sp_keep(&text);
}

const char *sp_shown(const char *string)
{
    struct sp_text text = {0};
    sp_text_excerpt(&text, string, LONGEST_SHOWN);
    return sp_keep(&text);
}

const char *sp_listed(const char *choices, const char *conjunction)
{
    const char *last = strrchr(choices, '|');
    if (!last)
        return choices;
    const char *others = sp_format("%.*s", (int)(last - choices), choices);
    return sp_format("%s %s %s", sp_replaced(others, "|", ", "), conjunction, last + 1);
}

bool sp_is_utf8(const char *string)
{
    /* The JSON writer knows: it puts a replacement character for each bad byte. */
    struct sp_text json = {0};
    sp_text_json(&json, sp_replaced(string, REPLACEMENT, " "));
    return !strstr(sp_keep(&json), REPLACEMENT);
}

bool sp_is_choice(const char *choices, const char *word)
{
    return !strchr(word, '|') && strstr(sp_format("|%s|", choices), sp_format("|%s|", word));
}

void sp_words_add(sp_words *words, const char *word)
{
    if (!SP_VEC_PUSH(words, word) || !SP_VEC_PUSH(words, NULL))
        sp_out_of_memory();
    words->count--;
}

sp_words sp_split(const char *string, const char *separators)
{
    sp_words words = {0};
    while (string && *(string += strspn(string, separators))) {
        size_t length = strcspn(string, separators);
        sp_words_add(&words, sp_format("%.*s", (int)length, string));
        string += length;
    }
    return words;
}

const char *sp_join(const sp_words *words, const char *separator)
{
    struct sp_text text = {0};
    SP_VEC_EACH (word, words)
        sp_text_format(&text, "%s%s", word == words->items ? "" : separator, *word);
    return sp_keep(&text);
}
