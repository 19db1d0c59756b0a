/* Prose for a terminal. */
#ifndef SP_CLI_WRAP_H
#define SP_CLI_WRAP_H

#include <stdio.h>

/* Writes `label`, then `text` from column `indent`, broken into lines that fit. */
void sp_wrap(FILE *stream, const char *label, size_t indent, const char *text);

#endif
