/*
 * The simulated CUPTI, to which this library is linked, with the functions of NVIDIA's that need no
 * device put in front. GRAFT_CUPTI and GRAFT_DRIVER name NVIDIA's libraries.
 */
#include "client.h"

#include <cupti.h>

static __typeof__(cuptiActivityGetNextRecord) *next_record;
static __typeof__(cuptiGetCallbackName) *callback_name;

__attribute__((constructor)) static void graft(void)
{
    /* From 13.2 CUPTI needs NVIDIA's driver even for these, so the two get their own namespace. */
    Lmid_t apart;
    dlinfo(required(dlmopen(LM_ID_NEWLM, getenv("GRAFT_DRIVER"), RTLD_NOW)), RTLD_DI_LMID, &apart);
    void *library = required(dlmopen(apart, getenv("GRAFT_CUPTI"), RTLD_NOW));
    next_record = required(dlsym(library, "cuptiActivityGetNextRecord"));
    callback_name = required(dlsym(library, "cuptiGetCallbackName"));
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t size, CUpti_Activity **record)
{
    return next_record(buffer, size, record);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
    return callback_name(domain, id, name);
}
