#include "cli/wrap.h"

#include "cli/words.h"

#define WIDTH 80

void sp_wrap(FILE *stream, const char *label, size_t indent, const char *text)
{
    (void)fprintf(stream, "%-*s", (int)indent, label);
    size_t column = SP_MAX(indent, strlen(label));
    sp_words words = sp_split(text, " ");
    SP_VEC_EACH (word, &words) {
        if (column > indent && column + 1 + strlen(*word) > WIDTH) {
            (void)fprintf(stream, "\n%*s", (int)indent, "");
            column = indent;
        }
        const char *gap = column > indent ? " " : "";
        (void)fprintf(stream, "%s%s", gap, *word);
        column += strlen(gap) + strlen(*word);
    }
    (void)fputc('\n', stream);
}
