/* A libcuda.so.1 that does nothing, so that a launch costs only what is wrapped around it. */
#ifndef NULL_DRIVER_H
#define NULL_DRIVER_H

#include <stdint.h>

/* The calling thread's kernel launches that have reached the driver. */
uint64_t null_driver_launches(void);

#endif
