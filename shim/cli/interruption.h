/* Puts off Ctrl-C and the like, so that a subcommand can first remove its unfinished file. */
#ifndef SP_CLI_INTERRUPTION_H
#define SP_CLI_INTERRUPTION_H

#include <stdbool.h>

void sp_interruptions_defer(void);
bool sp_was_interrupted(void);
/* Ends the process by the signal, if one came. */
void sp_interruptions_obey(void);

#endif
