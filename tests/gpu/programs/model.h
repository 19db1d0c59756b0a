/* The task's network, trained on the GPU. */
#ifndef MODEL_H
#define MODEL_H

#include <stdbool.h>

/* How a step waits for its loss. */
enum model_wait {
    WAIT_STREAM,
    WAIT_DEVICE,
    WAIT_EVENT,
    WAIT_COPY,
    WAIT_COUNT,
};

struct model_options {
    enum model_wait wait;
    bool graph; /* replay the kernels as a CUDA graph */
    bool blas;  /* multiply with cuBLAS in the forward pass */
};

void model_create(struct model_options options);

/* Trains on the step's batch, and returns the loss before the update. */
double model_step(int step);

#endif
