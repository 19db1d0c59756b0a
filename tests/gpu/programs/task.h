/* The learning task: a ReLU network learns to mirror rows of pixels. */
#ifndef TASK_H
#define TASK_H

#include "workload.h"

enum {
    WIDTH = 64,
    BATCH = 256,
};
#define PIXEL_SCALE (1.0f / 128)
#define LEARNING_RATE 0.05f

struct weights {
    float layer[LAYERS][WIDTH][WIDTH];
};

struct batch {
    float pixels[BATCH][WIDTH];
    float target[BATCH][WIDTH];
};

void task_initial_weights(struct weights *weights);
void task_batch(int step, struct batch *batch);

#endif
