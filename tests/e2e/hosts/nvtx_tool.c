/* Another NVTX tool. It prints the calls that reach it, and handles only some. */
#include <stdio.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

/* Its handles are small numbers, which nobody else can read as strings. */
static size_t handles;
static nvtxRangeId_t ranges = 70;

static nvtxDomainHandle_t create_domain(const char *name)
{
    (void)name;
    return (nvtxDomainHandle_t)1;
}

static nvtxStringHandle_t register_string(nvtxDomainHandle_t domain, const char *text)
{
    printf("register %zu %s\n", (size_t)domain, text);
    return (nvtxStringHandle_t)++handles;
}

static int push_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    return printf("push %zu %zu\n", (size_t)domain, (size_t)event->message.registered);
}

static int pop_in_domain(nvtxDomainHandle_t domain)
{
    return printf("pop %zu\n", (size_t)domain);
}

static nvtxRangeId_t start(const char *name)
{
    printf("start %s\n", name);
    return ++ranges;
}

static void end(nvtxRangeId_t id)
{
    printf("end %d\n", (int)id);
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table)
{
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable core = NULL;
    NvtxFunctionTable core2 = NULL;
    unsigned size = 0;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &core, &size) ||
        !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &core2, &size))
        return 0;
    *core[NVTX_CBID_CORE_RangeStartA] = (NvtxFunctionPointer)start;
    *core[NVTX_CBID_CORE_RangeEnd] = (NvtxFunctionPointer)end;
    *core2[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
    *core2[NVTX_CBID_CORE2_DomainRegisterStringA] = (NvtxFunctionPointer)register_string;
    *core2[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push_in_domain;
    *core2[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop_in_domain;
    return 1;
}
