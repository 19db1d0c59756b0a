/* The strict NVML's internals. */
#ifndef SIM_NVML_SESSION_H
#define SIM_NVML_SESSION_H

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

#include <stdbool.h>

struct nvmlDevice_st {
    unsigned board;
    bool is_instance;
};

/*
 * Every call is `enter() ? that error : its own result`, passed through leave(). Between the two it
 * holds the library's one lock, which a forked child inherits as it was.
 */
nvmlReturn_t enter(const char *function, nvmlDevice_t device);
nvmlReturn_t leave(nvmlReturn_t result);
#define ANSWER(device, expression) leave(enter(__func__, device) ?: (expression))

#define STORE(out, value) ((out) ? (*(out) = (value), NVML_SUCCESS) : NVML_ERROR_INVALID_ARGUMENT)

/* Aborts on a handle that NVML did not give. */
nvmlDevice_t checked(nvmlDevice_t device);

#endif
