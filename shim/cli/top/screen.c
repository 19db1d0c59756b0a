#include "cli/top/screen.h"

#include "cli/report/phrases.h"

#include <wchar.h>

#define PROSE_COLUMNS 80
#define INDENT 2

struct glyph {
    size_t length, columns;
    bool is_safe; /* otherwise it is shown as a question mark */
};

/* Marks with no width are refused too, since some turn the line's direction round. */
static struct glyph glyph_at(const struct sp_screen *screen, const char *text)
{
    unsigned char byte = (unsigned char)*text;
    if (byte < 0x80 || !screen->is_utf8)
        return (struct glyph){1, 1, byte >= ' ' && byte < 0x7f};
    wchar_t code = 0;
    mbstate_t state = {0};
    size_t length = mbrtowc(&code, text, strnlen(text, 4), &state);
    if (length == 0 || length > 4)
        return (struct glyph){1, 1, false};
    int columns = wcwidth(code);
    return (struct glyph){length, columns > 0 ? (size_t)columns : 1, columns > 0};
}

static size_t measure(const struct sp_screen *screen, const char *text, const char *end)
{
    size_t columns = 0;
    while (text < end) {
        struct glyph glyph = glyph_at(screen, text);
        columns += glyph.columns;
        text += glyph.length;
    }
    return columns;
}

size_t sp_screen_measure(const struct sp_screen *screen, const char *text)
{
    return measure(screen, text, strchr(text, '\0'));
}

static struct sp_screen_line *last_line(const struct sp_screen *screen)
{
    return &screen->lines.items[screen->lines.count - 1];
}

void sp_screen_line(struct sp_screen *screen, enum sp_tone tone)
{
    SP_APPEND(&screen->lines, (struct sp_screen_line){.tone = tone});
}

/* As far as `edge`, a column of the line. */
static void add_until(struct sp_screen *screen, const char *text, const char *end, size_t edge)
{
    struct sp_screen_line *line = last_line(screen);
    edge = SP_MIN(edge, screen->width);
    while (text < end) {
        struct glyph glyph = glyph_at(screen, text);
        if (line->columns + glyph.columns > edge)
            return;
        sp_text_bytes(&line->text, glyph.is_safe ? text : "?", glyph.is_safe ? glyph.length : 1);
        line->columns += glyph.columns;
        text += glyph.length;
    }
}

void sp_screen_add(struct sp_screen *screen, const char *text)
{
    add_until(screen, text, strchr(text, '\0'), SP_UNLIMITED);
}

void sp_screen_pad(struct sp_screen *screen, size_t columns)
{
    for (size_t i = 0; i < columns; i++)
        sp_screen_add(screen, " ");
}

void sp_screen_name(struct sp_screen *screen, const char *name, size_t columns)
{
    size_t left = sp_screen_measure(screen, name);
    if (left > columns && columns > 0) {
        size_t edge = last_line(screen)->columns + columns;
        add_until(screen, name, strchr(name, '\0'), edge - columns + (columns - 1) / 2);
        sp_screen_add(screen, "~");
        while (left > edge - last_line(screen)->columns) {
            struct glyph glyph = glyph_at(screen, name);
            left -= glyph.columns;
            name += glyph.length;
        }
    }
    if (columns > 0)
        sp_screen_add(screen, name);
}

void sp_screen_paragraph(struct sp_screen *screen, enum sp_tone tone, const char *text, size_t most)
{
    size_t width = screen->width == SP_UNLIMITED ? PROSE_COLUMNS : screen->width;
    size_t lines = 1;
    sp_screen_line(screen, tone);
    for (const char *word = text; *word; word += strspn(word, " ")) {
        const char *end = strchrnul(word, ' ');
        bool fits = last_line(screen)->columns + 1 + measure(screen, word, end) <= width;
        if (word != text && !fits && lines++ == most)
            return;
        if (word != text && !fits) {
            sp_screen_line(screen, tone);
            sp_screen_pad(screen, INDENT);
        } else if (word != text) {
            sp_screen_add(screen, " ");
        }
        add_until(screen, word, end, SP_UNLIMITED);
        word = end;
    }
}

void sp_screen_cut(struct sp_screen *screen, size_t count)
{
    while (screen->lines.count > count)
        sp_text_free(&screen->lines.items[--screen->lines.count].text);
}

void sp_screen_free(struct sp_screen *screen)
{
    sp_screen_cut(screen, 0);
    SP_VEC_FREE(&screen->lines);
}
