#include "collect/gpus.h"

#include "base/compiler.h"

#include <cudaTypedefs.h>
#include <stdatomic.h>
#include <string.h>

static _Atomic PFN_cuCtxGetDevice_v2000 get_device;
static _Atomic PFN_cuDeviceGetUuid_v11040 get_uuid;

static const void *_Atomic contexts[SP_MOST_GPUS]; /* the latest that were asked about */
static _Atomic unsigned context_count;

static _Atomic uint64_t claimed, used;
static struct sp_uuid uuids[SP_MOST_GPUS]; /* written by the thread that claimed the bit */

void sp_gpus_prepare(void *(*find)(const char *symbol))
{
    get_device = (PFN_cuCtxGetDevice_v2000)find("cuCtxGetDevice");
    get_uuid = (PFN_cuDeviceGetUuid_v11040)find("cuDeviceGetUuid_v2");
}

static bool is_known(const void *context)
{
    for (size_t i = 0; i < SP_COUNT(contexts) && contexts[i]; i++) {
        if (contexts[i] == context)
            return true;
    }
    return false;
}

bool sp_gpus_note(const void *context)
{
    if (!context || !get_device || !get_uuid || is_known(context))
        return false;
    contexts[context_count++ % SP_COUNT(contexts)] = context;
    CUdevice device = 0;
    if (get_device(&device) != CUDA_SUCCESS || device < 0 || device >= SP_MOST_GPUS)
        return false;
    uint64_t bit = UINT64_C(1) << device;
    CUuuid uuid;
    if ((atomic_fetch_or(&claimed, bit) & bit) || get_uuid(&uuid, device) != CUDA_SUCCESS)
        return false;
    memcpy(uuids[device].bytes, uuid.bytes, sizeof uuids[device].bytes);
    used |= bit;
    return true;
}

uint64_t sp_gpus_used(void)
{
    return used;
}

const struct sp_uuid *sp_gpu_uuid(unsigned ordinal)
{
    return &uuids[ordinal];
}
