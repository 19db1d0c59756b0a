/* Objects and launches for the simulated libraries. */
#include "libraries/libraries.h"

#include "common/support.h"

#include <pthread.h>
#include <string.h>

#define TILE 64
#define THREADS_PER_BLOCK 128

static cudaLibrary_t library;

int create_object(void *pointer_out, size_t size)
{
    void *object = sim_alloc(size);
    memcpy(pointer_out, &object, sizeof object);
    return LIBRARY_SUCCESS;
}

static void load_library(void)
{
    (void)cudaLibraryLoadData(&library, "simulated", NULL, NULL, 0, NULL, NULL, 0);
}

static unsigned tiles(int64_t length)
{
    return length > TILE ? (unsigned)((length + TILE - 1) / TILE) : 1;
}

bool launch_tiles(cudaStream_t stream, const char *name, int64_t rows, int64_t columns,
                  int64_t batches)
{
    static pthread_once_t loaded = PTHREAD_ONCE_INIT;
    pthread_once(&loaded, load_library);
    cudaKernel_t kernel;
    dim3 grid = {tiles(rows), tiles(columns), batches > 1 ? (unsigned)batches : 1};
    return cudaLibraryGetKernel(&kernel, library, name) == cudaSuccess &&
           cudaLaunchKernel(kernel, grid, (dim3){THREADS_PER_BLOCK, 1, 1}, NULL, 0, stream) ==
               cudaSuccess;
}
