#include "model.h"

#include "blas.h"
#include "gpu.h"
#include "pacing.h"
#include "task.h"

#include <nvtx3/nvToolsExt.h>

#define LAYER_BYTES (sizeof(float) * WIDTH * WIDTH)
#define BATCH_BYTES (sizeof(float) * BATCH * WIDTH)
#define LOSS_BYTES (sizeof(float) * WIDTH)

/* The arguments after `rows` initialise a struct kernel_arguments. */
#define LAUNCH(kernel, rows, ...) \
    gpu_launch(KERNEL_##kernel, rows, WIDTH, (struct kernel_arguments){__VA_ARGS__})

static struct model_options options;

static struct {
    gpu_address weights, gradients, pixels, target, column_losses;
    gpu_address value[LAYERS + 1]; /* each layer's input, then the output */
    gpu_address error[LAYERS + 1]; /* the loss's gradient at each value */
} device;

static struct {
    struct weights weights;
    struct batch batch;
    float column_losses[WIDTH];
} * pinned;

static void forward(void)
{
    LAUNCH(scale_input, BATCH, .out = device.value[0], .a = device.pixels, .scale = PIXEL_SCALE);
    for (int layer = 0; layer < LAYERS; layer++) {
        gpu_address weights = device.weights + layer * LAYER_BYTES;
        gpu_address in = device.value[layer];
        gpu_address out = device.value[layer + 1];
        if (options.blas)
            blas_multiply(out, in, weights, BATCH, WIDTH);
        else
            LAUNCH(linear_forward, BATCH, .out = out, .a = in, .b = weights, .depth = WIDTH);
        if (layer < LAYERS - 1)
            LAUNCH(relu_forward, BATCH, .out = out, .a = out);
    }
    gpu_address error = device.error[LAYERS];
    LAUNCH(residual, BATCH, .out = error, .a = device.value[LAYERS], .b = device.target);
    LAUNCH(mse_loss, 1, .out = device.column_losses, .a = error, .b = error, .depth = BATCH,
           .scale = 0.5f / BATCH);
}

static void backward(void)
{
    for (int layer = LAYERS - 1; layer >= 0; layer--) {
        size_t offset = layer * LAYER_BYTES;
        gpu_address in = device.value[layer];
        gpu_address in_error = device.error[layer];
        gpu_address out_error = device.error[layer + 1];
        LAUNCH(linear_backward_weights, WIDTH, .out = device.gradients + offset, .a = in,
               .b = out_error, .depth = BATCH);
        if (layer > 0) {
            LAUNCH(linear_backward_input, BATCH, .out = in_error, .a = out_error,
                   .b = device.weights + offset, .depth = WIDTH);
            LAUNCH(relu_backward, BATCH, .out = in_error, .a = in_error, .b = in);
        }
    }
}

static void update(void)
{
    LAUNCH(sgd_update, LAYERS * WIDTH, .out = device.weights, .a = device.gradients,
           .scale = LEARNING_RATE / BATCH);
}

static void annotated(const char *name, void (*work)(void))
{
    nvtxRangePushA(name);
    work();
    nvtxRangePop();
}

static void enqueue_kernels(void)
{
    annotated("forward", forward);
    annotated("backward", backward);
    annotated("optimizer", update);
}

static void fetch_losses(void)
{
    if (options.wait == WAIT_COPY) {
        gpu_download_and_wait(pinned->column_losses, device.column_losses, LOSS_BYTES);
        return;
    }
    gpu_download(pinned->column_losses, device.column_losses, LOSS_BYTES);
    if (options.wait == WAIT_DEVICE)
        gpu_wait_for_device();
    else if (options.wait == WAIT_EVENT)
        gpu_wait_for_event();
    else
        gpu_wait_for_stream();
}

void model_create(struct model_options chosen)
{
    options = chosen;
    if (options.blas)
        blas_open();

    pinned = gpu_allocate_pinned(sizeof *pinned);
    device.weights = gpu_allocate(sizeof pinned->weights);
    device.gradients = gpu_allocate(sizeof pinned->weights);
    device.pixels = gpu_allocate(BATCH_BYTES);
    device.target = gpu_allocate(BATCH_BYTES);
    device.column_losses = gpu_allocate(LOSS_BYTES);
    for (int layer = 0; layer <= LAYERS; layer++) {
        device.value[layer] = gpu_allocate(BATCH_BYTES);
        device.error[layer] = gpu_allocate(BATCH_BYTES);
    }
    stamp_prepare();
    if (options.graph)
        gpu_capture_graph(enqueue_kernels);

    task_initial_weights(&pinned->weights);
    gpu_upload(device.weights, &pinned->weights, sizeof pinned->weights);
    gpu_clear(device.gradients, sizeof pinned->weights);
}

double model_step(int step)
{
    nvtxRangePushA("iteration");
    task_batch(step, &pinned->batch);
    gpu_upload(device.pixels, pinned->batch.pixels, BATCH_BYTES);
    gpu_upload(device.target, pinned->batch.target, BATCH_BYTES);
    if (options.graph)
        gpu_launch_graph();
    else
        enqueue_kernels();
    /* Outside the graph, where CUPTI may report a memset as a kernel. */
    gpu_clear(device.gradients, sizeof pinned->weights);
    stamp_step(step);
    fetch_losses();
    nvtxRangePop();

    double loss = 0;
    for (int column = 0; column < WIDTH; column++)
        loss += pinned->column_losses[column];
    return loss;
}
