/* The few questions that we ourselves ask of the driver. */
#ifndef SP_HOOKS_DRIVER_H
#define SP_HOOKS_DRIVER_H

#include <cuda.h>
#include <stdbool.h>

/* The driver's own export, or NULL. Never loads the driver. */
void *sp_driver_symbol(const char *name);

/*
 * Keeps the driver loaded, and finds what the functions below need. Called when the host itself is
 * looking functions up: later, under the CUDA runtime's locks, waiting for the loader's lock could
 * deadlock.
 */
void sp_driver_prepare(void);

/* Also true for a capture that has been invalidated but not ended. */
bool sp_driver_is_capturing(CUstream stream);
CUcontext sp_driver_context(void);
/* For a CUfunction or a CUkernel. NULL before CUDA 12.3. */
const char *sp_driver_kernel_name(const void *handle);

#endif
