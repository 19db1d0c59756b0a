/* The whole terminal, on loan: it is given back on an exit, a fatal signal and Ctrl-Z. */
#ifndef SP_CLI_TOP_TERMINAL_H
#define SP_CLI_TOP_TERMINAL_H

#include "cli/top/screen.h"

#include <sys/types.h>

/* Whether stdout is a terminal whose cursor can be moved. */
bool sp_terminal_is_usable(void);
/* Sets the width and the height. */
void sp_terminal_measure(struct sp_screen *screen);

void sp_terminal_take(void);
void sp_terminal_give_back(void);
/* False if the terminal has gone. */
bool sp_terminal_show(const struct sp_screen *screen);
/*
 * Until `deadline`, a key, or a need to draw again. Returns how many bytes were typed, or -1 if the
 * terminal has gone.
 */
ssize_t sp_terminal_wait(uint64_t deadline, char *bytes, size_t room);

#endif
