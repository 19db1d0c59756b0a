/* The `auto` marker: finds the program's main loop in its launch sequence. */
#ifndef SP_STEPS_DETECTOR_H
#define SP_STEPS_DETECTOR_H

#include "base/text.h"
#include "steps/signal.h"

#include <stddef.h>

struct sp_detector;

enum sp_turn_unit {
    SP_UNIT_ITERATION, /* in generation, a token */
    SP_UNIT_SEQUENCE,  /* a prefill with its decode passes */
};

/* Allocates all that the detector will need, or gives NULL. The caller serialises all calls. */
struct sp_detector *sp_detector_create(const struct sp_turn_sink *sink, enum sp_turn_unit unit);
void sp_detector_destroy(struct sp_detector *detector);

/*
 * Takes the next signals and reports any turns that they reveal. Batching changes no result, and
 * neither do marks or other kinds of signal that it has no use for.
 */
void sp_detector_feed(struct sp_detector *detector, const struct sp_signal *signals, size_t count);

/* The program is ending: settles on the best count that the evidence allows, if there is one. */
void sp_detector_finish(struct sp_detector *detector);

void sp_detector_outlook(const struct sp_detector *detector, struct sp_outlook *outlook);

/* What a turn is, such as "1,412 launches ending in an optimizer, 410 ms", or why there is none. */
void sp_detector_describe(const struct sp_detector *detector, struct sp_text *text);
/* What else a step could be, and the setting that picks each. Adds nothing if there is no doubt. */
void sp_detector_doubt(const struct sp_detector *detector, struct sp_text *text);

#endif
