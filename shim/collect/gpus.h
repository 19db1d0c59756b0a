/* The GPUs that were given work while recorded or watched, by CUDA's ordinal and UUID. */
#ifndef SP_COLLECT_GPUS_H
#define SP_COLLECT_GPUS_H

#include <stdbool.h>
#include <stdint.h>

#define SP_MOST_GPUS 64

struct sp_uuid {
    uint8_t bytes[16];
};

/* Without this, no GPU is ever noted. */
void sp_gpus_prepare(void *(*find)(const char *symbol));

/*
 * In a hook, after work has gone to `context`, the current one. It asks the driver only about a
 * context that is new, and there CUDA is sure to be initialised. True if its GPU is new too.
 */
bool sp_gpus_note(const void *context);

/* A bit for each ordinal. Bits are only added. */
uint64_t sp_gpus_used(void);
/* For an ordinal that is used. With MIG it is that of the instance. */
const struct sp_uuid *sp_gpu_uuid(unsigned ordinal);

#endif
