/* Where in the user's program something happened. */
#ifndef SP_ANALYSIS_PLACE_H
#define SP_ANALYSIS_PLACE_H

#include "base/text.h"
#include "trace/recording.h"

/* At most one is set. */
struct sp_place {
    uint32_t frame; /* the user's own */
    sp_name within; /* for want of a stack: an operator or range */
};

static inline bool sp_place_is_known(struct sp_place place)
{
    return place.frame || place.within;
}

/* The innermost frame of the user's own code, else of what comes nearest. 0 if it has no code. */
uint32_t sp_own_frame(const struct sp_recording *recording, uint32_t stack);
/* That of every stack, by its number. Frames on one line give the same. NULL without memory. */
uint32_t *sp_own_frames(const struct sp_recording *recording);

/* Both are safe for a terminal. train.py:88 */
void sp_text_frame(struct sp_text *text, const struct sp_recording *recording, uint32_t frame);
/* train.py:88, aten::item, or nothing. */
void sp_text_place(struct sp_text *text, const struct sp_recording *recording,
                   struct sp_place place);

#endif
