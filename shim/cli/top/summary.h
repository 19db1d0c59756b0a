/* The lines above the table. */
#ifndef SP_CLI_TOP_SUMMARY_H
#define SP_CLI_TOP_SUMMARY_H

#include "cli/top/board.h"
#include "cli/top/screen.h"

/* The counts, then what is amiss, then each group's pace. With little room, keep the first. */
void sp_top_summarise(const struct sp_top_board *board, const char *title,
                      struct sp_screen *screen);

#endif
