#include "hooks/driver.h"

#include "base/kernel_name.h"
#include "base/loader.h"
#include "base/mishap.h"
#include "collect/gpus.h"
#include "collect/profiler_api.h"
#include "collect/python_frames.h"
#include "window/lifecycle.h"
#include "window/state.h"

#include <cudaTypedefs.h>
#include <errno.h>

/* Set without a lock: threads that race here find the same values. */
static void *_Atomic library;
static atomic_bool prepared;
static _Atomic PFN_cuStreamIsCapturing_v10000 is_capturing;
static _Atomic PFN_cuCtxGetCurrent_v4000 get_context;
static _Atomic PFN_cuFuncGetName_v12030 get_function_name;
static _Atomic PFN_cuKernelGetName_v12030 get_kernel_name;

/* The handle is never closed: the wrappers keep pointers into the driver, armed or not. */
static bool hold_driver(void)
{
    if (!library)
        library = sp_loader_mapped("libcuda.so.1");
    return library != NULL;
}

void *sp_driver_symbol(const char *name)
{
    return hold_driver() ? sp_loader_symbol(library, name) : NULL;
}

void sp_driver_prepare(void)
{
    if (prepared)
        return;
    int saved_errno = errno;
    sp_lifecycle_configure();
    if (hold_driver() && sp_config.armed) {
        is_capturing = (PFN_cuStreamIsCapturing_v10000)sp_driver_symbol("cuStreamIsCapturing");
        get_context = (PFN_cuCtxGetCurrent_v4000)sp_driver_symbol("cuCtxGetCurrent");
        get_function_name = (PFN_cuFuncGetName_v12030)sp_driver_symbol("cuFuncGetName");
        get_kernel_name = (PFN_cuKernelGetName_v12030)sp_driver_symbol("cuKernelGetName");
        if (sp_has_marker(&sp_config.markers, SP_MARKER_KERNEL) ||
            sp_has_marker(&sp_config.markers, SP_MARKER_OPTIMIZER))
            sp_demangler_load();
        if (sp_collects(&sp_config, SP_COLLECT_GPU))
            sp_gpus_prepare(sp_driver_symbol);
        if (sp_is_gating(&sp_config))
            sp_profiler_api_prepare(sp_driver_symbol);
        sp_python_prepare();
        prepared = true;
    }
    errno = saved_errno;
}

/* The host's own call, on the same stream or context, is about to fail in the same way. */
static bool is_hosts_error(CUresult result)
{
    return result == CUDA_ERROR_INVALID_HANDLE || result == CUDA_ERROR_INVALID_VALUE ||
           result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_CONTEXT_IS_DESTROYED ||
           result == CUDA_ERROR_NOT_INITIALIZED || result == CUDA_ERROR_DEINITIALIZED ||
           result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
}

static bool is_answered(CUresult result, const char *mishap)
{
    if (result != CUDA_SUCCESS && !is_hosts_error(result))
        sp_mishap_note(mishap);
    return result == CUDA_SUCCESS;
}

bool sp_driver_is_capturing(CUstream stream)
{
    PFN_cuStreamIsCapturing_v10000 ask = is_capturing;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    /* The legacy stream cannot be captured, and asking about it is an error while another is. */
    return stream != CU_STREAM_LEGACY &&
           is_answered(ask ? ask(stream, &status) : CUDA_ERROR_NOT_FOUND,
                       "the driver did not say whether a stream was being captured") &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

CUcontext sp_driver_context(void)
{
    PFN_cuCtxGetCurrent_v4000 ask = get_context;
    CUcontext context = NULL;
    CUresult result = ask ? ask(&context) : CUDA_ERROR_NOT_FOUND;
    return is_answered(result, "the driver did not say which context was current") ? context : NULL;
}

const char *sp_driver_kernel_name(const void *handle)
{
    PFN_cuFuncGetName_v12030 as_function = get_function_name;
    PFN_cuKernelGetName_v12030 as_kernel = get_kernel_name;
    const char *name = NULL;
    if (as_function && as_function(&name, (CUfunction)handle) == CUDA_SUCCESS)
        return name;
    return as_kernel && as_kernel(&name, (CUkernel)handle) == CUDA_SUCCESS ? name : NULL;
}
