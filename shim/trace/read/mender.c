#include "trace/read/mender.h"

#include "base/vec.h"

#include <strings.h>

/* What is held back may come out with a piece, and three letters may become four. */
#define MOST_HELD 16

static char *release_word(struct sp_mender *mender, char *out)
{
    if (mender->word_length == 0)
        return out;
    mender->word[mender->word_length] = '\0';
    mender->word_length = 0;
    const char *bare = mender->word + (mender->word[0] == '-');
    bool is_no_number = strcasecmp(bare, "nan") == 0 || strcasecmp(bare, "inf") == 0 ||
                        strcasecmp(bare, "infinity") == 0;
    return stpcpy(out, is_no_number ? "null" : mender->word);
}

static char *mend_outside(struct sp_mender *mender, char byte, char *out)
{
    bool is_letter = byte == '-' || ((byte | ' ') >= 'a' && (byte | ' ') <= 'z');
    if (!is_letter || mender->word_length == sizeof mender->word - 1)
        out = release_word(mender, out);
    bool is_blank = byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
    if (mender->holds_comma && !is_blank && byte != ']' && byte != '}')
        *out++ = ',';
    mender->holds_comma = byte == ',' || (mender->holds_comma && is_blank);
    mender->in_string = byte == '"';
    if (is_letter)
        mender->word[mender->word_length++] = byte;
    else if (byte != ',')
        *out++ = byte;
    return out;
}

bool sp_mend(struct sp_mender *mender, const char **bytes, size_t *count)
{
    struct sp_text *text = &mender->text;
    if (!sp_vec_reserve(&text->data, &text->capacity, 2 * *count + MOST_HELD, 1))
        return false;
    char *out = text->data;
    for (const char *at = *bytes; at < *bytes + *count; at++) {
        if (!mender->in_string) {
            out = mend_outside(mender, *at, out);
            continue;
        }
        /* NULs are damage, not a writer's slip. */
        *out++ = *at > 0 && *at < ' ' ? '?' : *at;
        mender->in_string = *at != '"' || mender->is_escaped;
        mender->is_escaped = *at == '\\' && !mender->is_escaped;
    }
    *bytes = text->data;
    *count = (size_t)(out - text->data);
    return true;
}
