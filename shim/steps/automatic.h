/* The markers that find their own steps, `auto` and `sequence`, behind one interface. */
#ifndef SP_STEPS_AUTOMATIC_H
#define SP_STEPS_AUTOMATIC_H

#include "base/text.h"
#include "steps/detector.h"

struct sp_automatic;

/* NULL if memory has run out. The caller serialises all calls. */
struct sp_automatic *sp_automatic_create(const struct sp_turn_sink *sink, enum sp_turn_unit unit);
void sp_automatic_destroy(struct sp_automatic *automatic);

void sp_automatic_feed(struct sp_automatic *automatic, const struct sp_signal *signals,
                       size_t count);
/* The program is ending: settles on the best count that the evidence allows. */
void sp_automatic_finish(struct sp_automatic *automatic);
void sp_automatic_outlook(const struct sp_automatic *automatic, struct sp_outlook *outlook);

/* What a turn is, or why no loop was found. */
void sp_automatic_describe(const struct sp_automatic *automatic, struct sp_text *text);
/* What else a step could be, and the setting that picks each. Adds nothing if there is no doubt. */
void sp_automatic_doubt(const struct sp_automatic *automatic, struct sp_text *text);

#endif
