#include "hooks/driver.h"

#include "base/kernel_name.h"
#include "base/loader.h"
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
        if (sp_is_gating(&sp_config))
            sp_profiler_api_prepare(sp_driver_symbol);
        sp_python_prepare();
        prepared = true;
    }
    errno = saved_errno;
}

bool sp_driver_is_capturing(CUstream stream)
{
    PFN_cuStreamIsCapturing_v10000 ask = is_capturing;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    /* The legacy stream cannot be captured, and asking about it is an error while another is. */
    return ask && stream != CU_STREAM_LEGACY && ask(stream, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

CUcontext sp_driver_context(void)
{
    PFN_cuCtxGetCurrent_v4000 ask = get_context;
    CUcontext context = NULL;
    return ask && ask(&context) == CUDA_SUCCESS ? context : NULL;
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
