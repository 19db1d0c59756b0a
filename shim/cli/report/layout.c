#include "cli/report/layout.h"

#include "analysis/wording.h"

#define COLUMNS 80
#define LONGEST_PARAGRAPH 2000
#define ELLIPSIS "..."

void sp_layout_paragraph(struct sp_text *out, const char *label, const char *text)
{
    struct sp_text plain = {0};
    struct sp_text safe = {0};
    for (const char *at = text; *at; at++)
        sp_text_bytes(&plain, *at == '\n' ? " " : at, 1);
    sp_text_excerpt(&safe, sp_text_string(&plain), LONGEST_PARAGRAPH);
    size_t indent = strlen(label);
    size_t column = indent;
    sp_text_add(out, label);
    /* A word is never broken, so that a path can be copied. */
    for (const char *word = sp_text_string(&safe); *(word += strspn(word, " "));) {
        size_t length = strcspn(word, " ");
        if (column > indent && column + 1 + length > COLUMNS) {
            sp_text_format(out, "\n%*s", (int)indent, "");
            column = indent;
        }
        sp_text_format(out, "%s%.*s", column > indent ? " " : "", (int)length, word);
        column += (column > indent) + length;
        word += length;
    }
    sp_text_add(out, "\n");
    sp_text_free(&plain);
    sp_text_free(&safe);
}

void sp_layout_heading(struct sp_text *out, const char *text)
{
    sp_text_add(out, "\n");
    sp_layout_paragraph(out, "", text);
}

void sp_layout_name(struct sp_text *out, const char *name)
{
    const char *newline = memrchr(sp_text_string(out), '\n', out->length);
    size_t column = newline ? (size_t)(out->data + out->length - newline - 1) : out->length;
    size_t room = COLUMNS - SP_MIN(column, COLUMNS / 4 * 3);
    sp_text_excerpt(out, name, strlen(name) <= room ? room : room - strlen(ELLIPSIS));
    sp_text_add(out, "\n");
}

void sp_layout_row_name(struct sp_text *out, enum sp_table_id table, const char *name,
                        const char *where)
{
    struct sp_text text = {0};
    if (table == SP_TABLE_KERNELS)
        sp_text_short_kernel_name(&text, name, COLUMNS);
    if (text.length == 0)
        sp_text_format(&text, "%s%s%s", name, *where ? " at " : "", where);
    sp_layout_name(out, sp_text_string(&text));
    sp_text_free(&text);
}
