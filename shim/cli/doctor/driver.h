/* The driver, as a probe uses it: by dlopen and dlsym, like the CUDA runtime. */
#ifndef SP_CLI_DOCTOR_DRIVER_H
#define SP_CLI_DOCTOR_DRIVER_H

#include "cli/doctor/child.h"

#include <cuda.h>

/* cuda.h's macros turn each name into the versioned symbol that matches its prototype. */
#define SP_DRIVER_FUNCTIONS(X)  \
    X(cuDriverGetVersion)       \
    X(cuGetErrorName)           \
    X(cuInit)                   \
    X(cuDeviceGetCount)         \
    X(cuDeviceGet)              \
    X(cuDeviceGetName)          \
    X(cuDevicePrimaryCtxRetain) \
    X(cuCtxSetCurrent)          \
    X(cuModuleLoadData)         \
    X(cuModuleGetFunction)      \
    X(cuLaunchKernel)           \
    X(cuStreamSynchronize)

struct sp_probed_driver {
#define SP_FIELD(name) __typeof__(name) *(name);
    SP_DRIVER_FUNCTIONS(SP_FIELD)
#undef SP_FIELD
};

extern struct sp_probed_driver sp_probed_driver;

/* Answers `driver`, its path; or `no-driver`, with the reason. */
bool sp_probed_driver_load(void);

/* On an error, answers `failed`, in words, and `error`, its number. */
bool sp_probed_driver_check(const char *function, CUresult result);

#define SP_DRIVER_CALL(name, ...) \
    (sp_answer_doing(#name), sp_probed_driver_check(#name, sp_probed_driver.name(__VA_ARGS__)))

/* The file behind a handle from dlopen. */
const char *sp_path_of_handle(void *handle);

#endif
