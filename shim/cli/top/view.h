/* Which rows are in sight and in what order, the keys that change that, and the whole picture. */
#ifndef SP_CLI_TOP_VIEW_H
#define SP_CLI_TOP_VIEW_H

#include "cli/top/board.h"
#include "cli/top/screen.h"

/* Set the title, and leave the others zero. */
struct sp_top_view {
    const char *title;
    size_t order; /* one of sp_top_orders() */
    bool is_reversed;
    size_t first; /* of the rows that scroll */
    size_t page;  /* how many of them were in sight */
};

/* As in a|b. */
const char *sp_top_orders(void);
void sp_top_view_sort(struct sp_top_view *view, const char *order);
/* Takes bytes from the keyboard. False if they ask to quit. */
bool sp_top_view_press(struct sp_top_view *view, const char *bytes, size_t count);
/* Replaces the screen's lines. With no limit to its height, all rows are there, and no keys. */
void sp_top_view_draw(struct sp_top_view *view, const struct sp_top_board *board,
                      struct sp_screen *screen);

#endif
