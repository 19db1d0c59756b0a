/*
 * Mends what real writers get wrong in JSON. NaN and the infinities, which Kineto and Python write,
 * become null; a control character in a string becomes ?; a comma before a closing bracket goes.
 */
#ifndef SP_TRACE_READ_MENDER_H
#define SP_TRACE_READ_MENDER_H

#include "base/text.h"

/* All zeros is a new one. Free `text` at the end. */
struct sp_mender {
    bool in_string, is_escaped, holds_comma;
    char word[sizeof "-infinity"];
    size_t word_length;
    struct sp_text text;
};

/* Replaces a piece of the text with one that lasts until the next call. False: no memory. */
bool sp_mend(struct sp_mender *mender, const char **bytes, size_t *count);

#endif
