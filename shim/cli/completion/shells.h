/* Completion scripts, made from the tables of commands and settings. They go to stdout. */
#ifndef SP_CLI_COMPLETION_SHELLS_H
#define SP_CLI_COMPLETION_SHELLS_H

#include "cli/command.h"

void sp_completion_for_bash(void);
void sp_completion_for_zsh(void);
void sp_completion_for_fish(void);

/* Choices as words to offer, with spaces between: a|b:GLOB gives "a b:". */
const char *sp_completion_words(const char *choices);

#endif
