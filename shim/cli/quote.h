/* A string as one word of a shell's command line. Quotes are added only where they are needed. */
#ifndef SP_CLI_QUOTE_H
#define SP_CLI_QUOTE_H

/* Also for bash and zsh. */
const char *sp_quote_for_sh(const char *string);
const char *sp_quote_for_fish(const char *string);

#endif
