/* Counts the steps of a PyTorch program that trains, by its sites. */
#ifndef SP_STEPS_FRAMES_TRAINER_H
#define SP_STEPS_FRAMES_TRAINER_H

#include "base/text.h"
#include "steps/signal.h"

struct sp_trainer;

/* Makes the only allocation. NULL if that fails. The caller serialises all calls. */
struct sp_trainer *sp_trainer_create(const struct sp_turn_sink *sink);
void sp_trainer_destroy(struct sp_trainer *trainer);

void sp_trainer_feed(struct sp_trainer *trainer, const struct sp_signal *signals, size_t count);
void sp_trainer_finish(struct sp_trainer *trainer);

/* Backward passes before the first update. */
uint64_t sp_trainer_early_passes(const struct sp_trainer *trainer);
/* Whether the program is running code that it has not run before, and so perhaps its first step. */
bool sp_trainer_may_be_beginning(const struct sp_trainer *trainer);
/* Whether an optimizer has followed a backward pass. Until then, nothing below has an answer. */
bool sp_trainer_has_begun(const struct sp_trainer *trainer);

void sp_trainer_outlook(const struct sp_trainer *trainer, struct sp_outlook *outlook);
void sp_trainer_describe(const struct sp_trainer *trainer, struct sp_text *text);
void sp_trainer_doubt(const struct sp_trainer *trainer, struct sp_text *text);

#endif
