/*
 * One stream per thread on device 0. gpu_driver.c does it with the driver API and gpu_runtime.c
 * with cudart; a program links one of them. Any failure ends the program.
 */
#ifndef GPU_H
#define GPU_H

#include "workload.h"

#include <stddef.h>
#include <stdint.h>

typedef uint64_t gpu_address;

/* Every kernel in kernels.ptx takes these five. */
struct kernel_arguments {
    gpu_address out, a, b;
    uint32_t depth;
    float scale;
};

#define KERNEL_ARGUMENT_POINTERS(x) &(x).out, &(x).a, &(x).b, &(x).depth, &(x).scale

extern const char kernels_ptx[];

void gpu_open(void);
/* For each further thread, after gpu_open(). */
void gpu_open_thread(void);
void *gpu_stream(void);
gpu_address gpu_allocate(size_t bytes);
void gpu_free(gpu_address address);
void *gpu_allocate_pinned(size_t bytes);

/* These only enqueue. */
void gpu_upload(gpu_address to, const void *from, size_t bytes);
void gpu_download(void *to, gpu_address from, size_t bytes);
void gpu_clear(gpu_address address, size_t bytes);
void gpu_launch(enum kernel kernel, unsigned rows, unsigned columns,
                struct kernel_arguments arguments);
void gpu_call_host(void (*function)(void *unused));

void gpu_wait_for_stream(void);
void gpu_wait_for_device(void);
void gpu_wait_for_event(void);
/* Follows the stream's work, and blocks with no call that is named a sync. */
void gpu_download_and_wait(void *to, gpu_address from, size_t bytes);

/* Records what `enqueue` launches as the graph that gpu_launch_graph() replays. */
void gpu_capture_graph(void (*enqueue)(void));
void gpu_launch_graph(void);
/* Lets this thread synchronise while another captures. All other threads stay restricted. */
void gpu_ignore_other_captures(void);

#endif
