/* Who the blocked ranks wait for, by the report's rules. */
#ifndef SP_CLI_TOP_HANG_H
#define SP_CLI_TOP_HANG_H

#include "cli/top/board.h"

/* For the rows of one role, in the order of their ranks. Adds to `hangs` if any is blocked. */
void sp_top_find_hang(struct sp_top_board *board, size_t first, size_t end);

#endif
