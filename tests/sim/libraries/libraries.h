/* What the simulated cuBLAS, cuBLASLt and cuDNN share. Like NVIDIA's, they carry a private static
 * runtime. Their headers are not among the build's, so handles are pointers here and enums are
 * ints. */
#ifndef SIM_LIBRARIES_H
#define SIM_LIBRARIES_H

#include "common/link.h"

#include <cuda_runtime_api.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define LIBRARY_SUCCESS 0

struct handle {
    /* Zeros, so that a function of NVIDIA's that is given one finds it uninitialised. */
    char foreign[4096];
    cudaStream_t stream;
    int math_mode, pointer_mode;
};

/* A function that cannot fail. */
#define DOES(name, parameters, action) \
    SIM_EXPORT int name parameters     \
    {                                  \
        action;                        \
        return LIBRARY_SUCCESS;        \
    }

/* One that configures only what the simulator does not model. */
#define ACCEPTS(name, parameters) DOES(name, parameters, (void)0)

/* Stores a zeroed object of that size, to be released with free. */
int create_object(void *pointer_out, size_t size);

/* Launches a kernel of that name, with a block for each tile of the result. */
bool launch_tiles(cudaStream_t stream, const char *name, int64_t rows, int64_t columns,
                  int64_t batches);

#endif
