/* Undoes what editors and Windows shells do to a text: a byte order mark, and UTF-16. */
#ifndef SP_TRACE_READ_DECODER_H
#define SP_TRACE_READ_DECODER_H

#include "base/text.h"

/* All zeros is a new one. Free `text` at the end. */
struct sp_decoder {
    enum {
        SP_ENCODING_UNKNOWN,
        SP_ENCODING_UTF8,
        SP_ENCODING_UTF16_LITTLE,
        SP_ENCODING_UTF16_BIG,
    } encoding;
    unsigned char held[3]; /* the text's first bytes, or half a code unit */
    size_t held_count;
    uint32_t high_surrogate;
    struct sp_text text;
};

/* Replaces a piece of the text with UTF-8, which lasts until the next call. False: no memory. */
bool sp_decode(struct sp_decoder *decoder, const char **bytes, size_t *count);

#endif
