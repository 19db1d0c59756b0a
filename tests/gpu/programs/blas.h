/* The machine's own cuBLAS, which is far too large to ship. */
#ifndef BLAS_H
#define BLAS_H

#include "gpu.h"

/* Exits with EXIT_UNAVAILABLE if the machine has no cuBLAS that its driver can run. */
void blas_open(void);

/* out = a b, in row-major order, where b is square. */
void blas_multiply(gpu_address out, gpu_address a, gpu_address b, int rows, int width);

#endif
