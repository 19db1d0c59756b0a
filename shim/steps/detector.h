/* The `auto` marker: finds the program's main loop in its launch sequence. */
#ifndef SP_STEPS_DETECTOR_H
#define SP_STEPS_DETECTOR_H

#include "steps/signal.h"

#include <stddef.h>

struct sp_detector;

/* Makes the detector's only allocation. NULL if that fails. The caller serialises all calls. */
struct sp_detector *sp_detector_create(const struct sp_turn_sink *sink);
void sp_detector_destroy(struct sp_detector *detector);

/* Takes the next signals and reports any turns that they reveal. Batching changes no result. */
void sp_detector_feed(struct sp_detector *detector, const struct sp_signal *signals, size_t count);

/* The program is ending: settles on the best count that the evidence allows, if there is one. */
void sp_detector_finish(struct sp_detector *detector);

void sp_detector_outlook(const struct sp_detector *detector, struct sp_outlook *outlook);

/* What a turn is, such as "1,412 launches ending in an optimizer", or why no loop was found. */
void sp_detector_describe(const struct sp_detector *detector, char *text, size_t size);

#endif
