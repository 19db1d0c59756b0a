#include "cli/completion/shells.h"

const char *sp_completion_words(const char *choices)
{
    sp_words words = sp_split(choices, "|");
    SP_VEC_EACH (word, &words)
        *word = sp_format("%.*s", (int)strcspn(*word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"), *word);
    return sp_join(&words, " ");
}
