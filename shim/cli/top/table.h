/* The ranks' table: its columns and their widths. */
#ifndef SP_CLI_TOP_TABLE_H
#define SP_CLI_TOP_TABLE_H

#include "cli/top/board.h"
#include "cli/top/screen.h"

#define SP_TOP_COLUMNS 11

struct sp_top_table {
    size_t widths[SP_TOP_COLUMNS]; /* 0 for a column that is left out */
};

/* For all rows, so that scrolling moves no column. */
struct sp_top_table sp_top_table_fit(const struct sp_top_board *board,
                                     const struct sp_screen *screen);
void sp_top_table_heading(const struct sp_top_table *table, struct sp_screen *screen);
void sp_top_table_row(const struct sp_top_table *table, const struct sp_top_row *row,
                      struct sp_screen *screen);

/* 35s, 12m, 5h or 3d */
void sp_text_age(struct sp_text *text, uint64_t ns);

#endif
