/* Which ranks are slow, by the lengths of their latest steps and syncs. */
#ifndef SP_CLI_TOP_LAG_H
#define SP_CLI_TOP_LAG_H

#include "cli/top/board.h"

/* Sets `lag` in those of a group that stand out. Ranks that are alike get none. */
void sp_top_find_lag(const sp_top_rows *group);

#endif
