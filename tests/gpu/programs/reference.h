/* The same training on the CPU, to prove that the GPU did the work. */
#ifndef REFERENCE_H
#define REFERENCE_H

#include "task.h"

/* Trains on one batch, and returns the loss before the update. */
double reference_step(struct weights *weights, const struct batch *batch);

#endif
