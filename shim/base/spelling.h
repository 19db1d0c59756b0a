/* Finds the name that a misspelt word was meant to be. */
#ifndef SP_BASE_SPELLING_H
#define SP_BASE_SPELLING_H

#include <stddef.h>

/* Set the first two, and offer each name in turn. Letter case does not count. */
struct sp_spelling {
    const char *typed;
    size_t length;
    const char *closest; /* NULL if no name is near enough */
    size_t distance;
};

void sp_spelling_offer(struct sp_spelling *spelling, const char *name);

#endif
