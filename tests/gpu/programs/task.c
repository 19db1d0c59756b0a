#include "task.h"

#include <stdint.h>

/* Uniform in [-1, 1), and the same on every machine. */
static float next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (float)(*state >> 40) / (1 << 23) - 1;
}

void task_initial_weights(struct weights *weights)
{
    const float limit = 0.3f; /* He initialisation: about sqrt(6 / WIDTH) */
    uint64_t state = 0;

    for (int layer = 0; layer < LAYERS; layer++)
        for (int row = 0; row < WIDTH; row++)
            for (int column = 0; column < WIDTH; column++)
                weights->layer[layer][row][column] = limit * next_random(&state);
}

void task_batch(int step, struct batch *batch)
{
    uint64_t state = (uint64_t)step;

    for (int row = 0; row < BATCH; row++) {
        for (int column = 0; column < WIDTH; column++) {
            float value = next_random(&state);
            batch->pixels[row][column] = value / PIXEL_SCALE;
            batch->target[row][WIDTH - 1 - column] = value;
        }
    }
}
