/* library_client cublas|nccl: makes the library start the runtime that it carries. */
#include "client.h"

#include <string.h>

static void use_cublas(void)
{
    void *library = load("libcublas.so.13");
    IMPORT(library, cublasCreate_v2, void **);
    IMPORT(library, cublasLtCreate, void **);
    void *handle = NULL;

    SHOW(cublasCreate_v2(&handle));
    SHOW(cublasLtCreate(&handle));
}

/* Neither call needs a communicator, whose bootstrap would listen on the machine's interfaces. */
static void use_nccl(void)
{
    void *library = load("libnccl.so.2");
    IMPORT(library, ncclGetVersion, int *);
    IMPORT(library, ncclMemAlloc, void **, size_t);
    void *memory = NULL;
    int version = 0;

    SHOW(ncclGetVersion(&version));
    SHOW(version);
    SHOW(ncclMemAlloc(&memory, 1024));
}

int main(int count, char **arguments)
{
    if (count == 2 && strcmp(arguments[1], "cublas") == 0)
        use_cublas();
    else if (count == 2 && strcmp(arguments[1], "nccl") == 0)
        use_nccl();
    else
        errx(EXIT_FAILURE, "usage: library_client cublas|nccl");
    return EXIT_SUCCESS;
}
