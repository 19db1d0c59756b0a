#include "reference.h"

#include <string.h>

/* value[n] is layer n's input for one sample, and value[LAYERS] the output. */
static void forward(const struct weights *weights, double value[LAYERS + 1][WIDTH])
{
    for (int layer = 0; layer < LAYERS; layer++) {
        for (int out = 0; out < WIDTH; out++) {
            double sum = 0;
            for (int in = 0; in < WIDTH; in++)
                sum += value[layer][in] * weights->layer[layer][in][out];
            value[layer + 1][out] = layer < LAYERS - 1 && sum < 0 ? 0 : sum;
        }
    }
}

/* Moves `updated` down this sample's share of the gradient at `weights`. */
static void backward(const struct weights *weights, double value[LAYERS + 1][WIDTH],
                     double error[WIDTH], struct weights *updated)
{
    for (int layer = LAYERS - 1; layer >= 0; layer--) {
        double input_error[WIDTH] = {0};
        for (int in = 0; in < WIDTH; in++) {
            for (int out = 0; out < WIDTH; out++) {
                double gradient = value[layer][in] * error[out] / BATCH;
                updated->layer[layer][in][out] -= (float)(LEARNING_RATE * gradient);
                if (value[layer][in] > 0)
                    input_error[in] += weights->layer[layer][in][out] * error[out];
            }
        }
        memcpy(error, input_error, sizeof input_error);
    }
}

double reference_step(struct weights *weights, const struct batch *batch)
{
    struct weights updated = *weights;
    double loss = 0;

    for (int sample = 0; sample < BATCH; sample++) {
        double value[LAYERS + 1][WIDTH];
        double error[WIDTH];
        for (int i = 0; i < WIDTH; i++)
            value[0][i] = batch->pixels[sample][i] * PIXEL_SCALE;
        forward(weights, value);
        for (int i = 0; i < WIDTH; i++) {
            error[i] = value[LAYERS][i] - batch->target[sample][i];
            loss += error[i] * error[i] / (2 * BATCH);
        }
        backward(weights, value, error, &updated);
    }
    *weights = updated;
    return loss;
}
