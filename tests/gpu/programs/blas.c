#include "blas.h"

#include "symbols.h"

#include <err.h>
#include <stdlib.h>

/* Declared here because the headers come only with the library itself, a 400 MB download. */
enum {
    BLAS_SUCCESS = 0,
    BLAS_NO_TRANSPOSE = 0,
};
static int (*sgemm)(void *handle, int transpose_a, int transpose_b, int m, int n, int k,
                    const float *alpha, const float *a, int lda, const float *b, int ldb,
                    const float *beta, float *c, int ldc);
static void *handle;

void blas_open(void)
{
    static const char *const candidates[] = {
        "libcublas.so.13",
        "libcublas.so.12",
        "/usr/local/cuda/lib64/libcublas.so.13",
        "/usr/local/cuda/lib64/libcublas.so.12",
    };

    for (size_t i = 0; i < sizeof candidates / sizeof *candidates; i++) {
        void *library = dlopen(candidates[i], RTLD_NOW);
        if (!library)
            continue;
        int (*create)(void **) = required(dlsym(library, "cublasCreate_v2"));
        int (*set_stream)(void *, void *) = required(dlsym(library, "cublasSetStream_v2"));
        /* A cuBLAS newer than the driver loads, but fails here. */
        if (create(&handle) != BLAS_SUCCESS)
            continue;
        if (set_stream(handle, gpu_stream()) != BLAS_SUCCESS)
            errx(EXIT_FAILURE, "cublasSetStream failed");
        sgemm = required(dlsym(library, "cublasSgemm_v2"));
        return;
    }
    errx(EXIT_UNAVAILABLE, "no usable cuBLAS 12 or 13; add its folder to LD_LIBRARY_PATH");
}

void blas_multiply(gpu_address out, gpu_address a, gpu_address b, int rows, int width)
{
    const float one = 1;
    const float zero = 0;

    /* cuBLAS is column-major, so it sees transposes and must compute b a. */
    int status =
        sgemm(handle, BLAS_NO_TRANSPOSE, BLAS_NO_TRANSPOSE, width, rows, width, &one,
              (const float *)b, width, (const float *)a, width, &zero, (float *)out, width);
    if (status != BLAS_SUCCESS)
        errx(EXIT_FAILURE, "cublasSgemm failed with status %d", status);
}
