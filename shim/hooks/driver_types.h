/*
 * The types of hooked entry points that the build's headers lack, since one binary serves every
 * driver. Their pointers are only passed on. A test compiles the hooks against the newest headers.
 */
#ifndef SP_HOOKS_DRIVER_TYPES_H
#define SP_HOOKS_DRIVER_TYPES_H

#include <cudaProfilerTypedefs.h>
#include <cudaTypedefs.h>

/* The header keeps this one for NVIDIA's own builds. */
typedef CUresult (*PFN_cuStreamBeginCapture_v10000)(CUstream);

#if CUDA_VERSION < 13020
typedef CUresult (*PFN_cuMemcpyWithAttributesAsync_v13020)(CUdeviceptr, CUdeviceptr, size_t,
                                                           CUmemcpyAttributes *, CUstream);
typedef CUresult (*PFN_cuMemcpy3DWithAttributesAsync_v13020)(CUDA_MEMCPY3D_BATCH_OP *,
                                                             unsigned long long, CUstream);
#endif

#if CUDA_VERSION < 13030
typedef void (*CUgraphRecaptureCallback)(void);
typedef CUresult (*PFN_cuStreamBeginRecaptureToGraph_v13030)(CUstream, CUstreamCaptureMode, CUgraph,
                                                             CUgraphRecaptureCallback, void *);
#endif

#if CUDA_VERSION < 13050
typedef void CUDA_FABRIC_COPY_BATCH_OP;
typedef CUresult (*PFN_cuFabricCpyBatchAsync_v13050)(size_t, CUDA_FABRIC_COPY_BATCH_OP *,
                                                     unsigned long long, CUstream);
#endif

#endif
