/* Looks each kernel up before its launch, on a driver that gives them all the same handles. */
#include "host.h"
#include "mock_driver.h"

#define STEPS 6

mock_function cuLaunchKernel;
int cuLibraryGetKernel(void **kernel, void *library, const char *name);
int cuKernelGetFunction(void **function, void *kernel);

int main(void)
{
    static const char *const names[] = {"first", "other", "other", "last"};
    static char handles[2];
    void *kernel = &handles[0];
    void *function = &handles[1];
    for (size_t i = 0; i < STEPS * COUNT(names); i++) {
        cuLibraryGetKernel(&kernel, NULL, names[i % COUNT(names)]);
        cuKernelGetFunction(&function, kernel);
        cuLaunchKernel((uintptr_t)function, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0);
    }
    return 0;
}
