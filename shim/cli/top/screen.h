/* Lines that fit a terminal. Whatever bytes they are given come out harmless. */
#ifndef SP_CLI_TOP_SCREEN_H
#define SP_CLI_TOP_SCREEN_H

#include "base/text.h"
#include "base/vec.h"

#define SP_UNLIMITED SIZE_MAX

enum sp_tone {
    SP_TONE_PLAIN,
    SP_TONE_STRONG,
    SP_TONE_BAR,
    SP_TONE_WARNING,
    SP_TONE_ALARM,
};

struct sp_screen_line {
    struct sp_text text;
    size_t columns;
    enum sp_tone tone;
};

struct sp_screen {
    size_t width, height; /* or SP_UNLIMITED */
    bool is_utf8;         /* and so is the locale's LC_CTYPE */
    SP_VEC(struct sp_screen_line) lines;
};

size_t sp_screen_measure(const struct sp_screen *screen, const char *text);

/* Begins a line. The others add to the last, and stop at the edge. */
void sp_screen_line(struct sp_screen *screen, enum sp_tone tone);
void sp_screen_add(struct sp_screen *screen, const char *text);
void sp_screen_pad(struct sp_screen *screen, size_t columns);
/* In at most `columns`. A longer name loses its middle: names tend to differ at their ends. */
void sp_screen_name(struct sp_screen *screen, const char *name, size_t columns);
/* Lines of its own, broken between words. What `most` lines cannot hold is left out. */
void sp_screen_paragraph(struct sp_screen *screen, enum sp_tone tone, const char *text,
                         size_t most);

/* Keeps the first `count` lines. */
void sp_screen_cut(struct sp_screen *screen, size_t count);
void sp_screen_free(struct sp_screen *screen);

#endif
