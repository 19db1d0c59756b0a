/*
 * Prints the driver's CUDA version and the first device's name, as in "13000 NVIDIA H100", or
 * fails with the reason. It asks the driver, because device nodes exist without a GPU too.
 * With --hold, it then keeps the driver initialised until its input ends.
 */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALL(name, ...) check(((__typeof__(name) *)symbol(#name))(__VA_ARGS__), #name)

static void *driver;

static void *symbol(const char *name)
{
    void *found = dlsym(driver, name);
    if (!found) {
        fprintf(stderr, "the driver has no %s\n", name);
        exit(EXIT_FAILURE);
    }
    return found;
}

static void check(CUresult result, const char *name)
{
    if (result == CUDA_SUCCESS)
        return;
    if (result == CUDA_ERROR_NO_DEVICE)
        fprintf(stderr, "NVIDIA's driver sees no device\n");
    else
        fprintf(stderr, "the driver's %s failed with error %d\n", name, (int)result);
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    int version;
    CUdevice device;
    char name[256];

    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver) {
        fprintf(stderr, "NVIDIA's driver, libcuda.so.1, cannot be loaded\n");
        return EXIT_FAILURE;
    }
    CALL(cuInit, 0);
    CALL(cuDriverGetVersion, &version);
    CALL(cuDeviceGet, &device, 0);
    CALL(cuDeviceGetName, name, sizeof name, device);
    printf("%d %s\n", version, name);
    if (argc > 1 && strcmp(argv[1], "--hold") == 0)
        while (getchar() != EOF)
            continue;
    return EXIT_SUCCESS;
}
