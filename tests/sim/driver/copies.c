/* Copies and memsets. Every form is a box of bytes. The data moves at submission: kernels change
 * no memory, so that gives the same result as moving it in stream order. */
#include "driver/driver.h"

#include <stdio.h>
#include <string.h>

#define SETUP_NS SIM_NS_PER_US
#define BUS_BYTES_PER_NS 25
#define DEVICE_BYTES_PER_NS 1000

/* NVIDIA's 2D, 3D and peer descriptions name their members alike. */
#define PLANE_SIDE(copy, side)                                                                    \
    .type = (copy)->side##MemoryType, .host = (copy)->side##Host, .device = (copy)->side##Device, \
    .array = (copy)->side##Array, .x = (copy)->side##XInBytes, .y = (copy)->side##Y,              \
    .pitch = (copy)->side##Pitch
#define BOX_SIDE(copy, side)                                          \
    ((struct copy_side){PLANE_SIDE(copy, side), .z = (copy)->side##Z, \
                        .height = (copy)->side##Height})
#define BOX_EXTENT(copy) ((CUextent3D){(copy)->WidthInBytes, (copy)->Height, (copy)->Depth})

static bool on_host(const struct sim_place *place)
{
    return place->kind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
           place->kind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
}

static CUresult locate(struct span *span, struct sim_place *place, const struct copy_side *side,
                       CUextent3D extent)
{
    if (side->type == CU_MEMORYTYPE_ARRAY) {
        TRY(handle_check(side->array, TAG_ARRAY));
        *span = side->array->span;
    } else {
        span->base =
            side->type == CU_MEMORYTYPE_HOST ? (char *)side->host : as_pointer(side->device);
        span->pitch = sim_max(side->pitch, extent.width);
        span->slice_pitch = span->pitch * sim_max(side->height, extent.height);
    }
    if (!span->base)
        return CUDA_ERROR_INVALID_VALUE;
    span->base += side->z * span->slice_pitch + side->y * span->pitch + side->x;
    size_t reach =
        (extent.depth - 1) * span->slice_pitch + (extent.height - 1) * span->pitch + extent.width;
    TRY(memory_locate(place, span->base, reach));
    bool unknown = place->kind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    return unknown && side->type == CU_MEMORYTYPE_DEVICE ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

/* No bytes make no work: the operation stays empty. */
static bool set_extent(struct operation *operation, enum sim_work_kind kind, CUextent3D extent)
{
    *operation =
        (struct operation){.width = extent.width, .height = extent.height, .depth = extent.depth};
    operation->work.bytes = extent.width * extent.height * extent.depth;
    if (operation->work.bytes)
        operation->work.kind = kind;
    return operation->work.bytes > 0;
}

static CUresult describe_copy(struct operation *operation, struct copy_side to,
                              struct copy_side from, CUextent3D extent)
{
    struct sim_work *work = &operation->work;
    if (!set_extent(operation, SIM_WORK_COPY, extent))
        return CUDA_SUCCESS;
    TRY(locate(&operation->to, &work->to, &to, extent));
    TRY(locate(&operation->from, &work->from, &from, extent));
    bool over_bus =
        on_host(&work->to) || on_host(&work->from) || work->to.device != work->from.device;
    operation->duration =
        SETUP_NS + work->bytes / (over_bus ? BUS_BYTES_PER_NS : DEVICE_BYTES_PER_NS);
    return CUDA_SUCCESS;
}

/* CUDA's rules: blocking forms wait only if the host is involved, and asynchronous copies into
 * pageable memory wait too. */
static bool host_waits(const struct sim_work *work)
{
    if (work->kind != SIM_WORK_COPY)
        return false;
    if (work->asynchronous)
        return work->to.kind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    return on_host(&work->to) || on_host(&work->from);
}

static CUresult submit(struct operation *operation, struct queueing how)
{
    struct sim_work *work = &operation->work;
    CUstream stream = how.stream;
    TRY(stream_resolve(&stream));
    if (work->kind == SIM_WORK_EMPTY)
        return CUDA_SUCCESS;
    if (!how.asynchronous)
        TRY(capture_check_stream_wait(stream));
    work->asynchronous = how.asynchronous;
    TRY(operation_submit(operation, stream));
    if (stream->capture)
        return CUDA_SUCCESS;
    if (sim_controls()->log) {
        char bytes[24];
        (void)snprintf(bytes, sizeof bytes, "%zu", (size_t)work->bytes);
        log_event(work->kind == SIM_WORK_COPY ? "copy" : "memset", this_thread.call->name, bytes);
    }
    if (host_waits(work))
        timeline_wait(stream->context, work->end);
    return CUDA_SUCCESS;
}

static CUresult copy_box(struct copy_side to, struct copy_side from, CUextent3D extent,
                         struct queueing how)
{
    struct operation operation;
    TRY(describe_copy(&operation, to, from, extent));
    return submit(&operation, how);
}

CUresult copy_linear(struct copy_side to, struct copy_side from, size_t bytes, struct queueing how)
{
    return copy_box(to, from, (CUextent3D){bytes, 1, 1}, how);
}

CUresult copy_2d(const CUDA_MEMCPY2D *copy, struct queueing how)
{
    if (!copy)
        return CUDA_ERROR_INVALID_VALUE;
    return copy_box((struct copy_side){PLANE_SIDE(copy, dst)},
                    (struct copy_side){PLANE_SIDE(copy, src)},
                    (CUextent3D){copy->WidthInBytes, copy->Height, 1}, how);
}

CUresult copy_3d(const CUDA_MEMCPY3D *copy, struct queueing how)
{
    struct operation operation;
    TRY(copy_operation(&operation, copy));
    return submit(&operation, how);
}

CUresult copy_3d_peer(const CUDA_MEMCPY3D_PEER *copy, struct queueing how)
{
    if (!copy)
        return CUDA_ERROR_INVALID_VALUE;
    return copy_box(BOX_SIDE(copy, dst), BOX_SIDE(copy, src), BOX_EXTENT(copy), how);
}

CUresult copy_operation(struct operation *operation, const CUDA_MEMCPY3D *copy)
{
    if (!copy)
        return CUDA_ERROR_INVALID_VALUE;
    return describe_copy(operation, BOX_SIDE(copy, dst), BOX_SIDE(copy, src), BOX_EXTENT(copy));
}

CUresult copy_batch(const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes,
                    size_t count, CUstream stream)
{
    if (!to || !from || !sizes || count == 0)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++)
        TRY(copy_linear((struct copy_side){.type = CU_MEMORYTYPE_UNIFIED, .device = to[i]},
                        (struct copy_side){.type = CU_MEMORYTYPE_UNIFIED, .device = from[i]},
                        sizes[i], (struct queueing){stream, true}));
    return CUDA_SUCCESS;
}

/* A batch counts in elements: an array's if there is one, else bytes. */
static size_t element_size_of(const CUmemcpy3DOperand *operand)
{
    bool is_array = operand->type == CU_MEMCPY_OPERAND_TYPE_ARRAY &&
                    handle_is(operand->op.array.array, TAG_ARRAY);
    return is_array ? operand->op.array.array->element_size : 1;
}

static struct copy_side batch_side(const CUmemcpy3DOperand *operand, size_t element_size)
{
    if (operand->type != CU_MEMCPY_OPERAND_TYPE_ARRAY)
        return (struct copy_side){.type = CU_MEMORYTYPE_UNIFIED,
                                  .device = operand->op.ptr.ptr,
                                  .pitch = operand->op.ptr.rowLength * element_size,
                                  .height = operand->op.ptr.layerHeight};
    CUoffset3D at = operand->op.array.offset;
    return (struct copy_side){.type = CU_MEMORYTYPE_ARRAY,
                              .array = operand->op.array.array,
                              .x = at.x * element_size,
                              .y = at.y,
                              .z = at.z};
}

CUresult copy_3d_batch(const CUDA_MEMCPY3D_BATCH_OP *copies, size_t count, CUstream stream)
{
    if (!copies || count == 0)
        return CUDA_ERROR_INVALID_VALUE;
    for (const CUDA_MEMCPY3D_BATCH_OP *copy = copies; copy < copies + count; copy++) {
        size_t element_size = sim_max(element_size_of(&copy->dst), element_size_of(&copy->src));
        CUextent3D extent = copy->extent;
        extent.width *= element_size;
        TRY(copy_box(batch_side(&copy->dst, element_size), batch_side(&copy->src, element_size),
                     extent, (struct queueing){stream, true}));
    }
    return CUDA_SUCCESS;
}

CUresult fill_operation(struct operation *operation, const CUDA_MEMSET_NODE_PARAMS *shape)
{
    if (!shape || shape->elementSize > sizeof shape->value)
        return CUDA_ERROR_INVALID_VALUE;
    CUextent3D extent = {shape->width * shape->elementSize, shape->height, 1};
    if (!set_extent(operation, SIM_WORK_MEMSET, extent))
        return CUDA_SUCCESS;
    operation->element_size = shape->elementSize;
    operation->work.value = shape->value;
    operation->duration = SETUP_NS + operation->work.bytes / DEVICE_BYTES_PER_NS;
    struct copy_side to = {
        .type = CU_MEMORYTYPE_DEVICE, .device = shape->dst, .pitch = shape->pitch};
    return locate(&operation->to, &operation->work.to, &to, extent);
}

CUresult fill(CUDA_MEMSET_NODE_PARAMS shape, struct queueing how)
{
    struct operation operation;
    TRY(fill_operation(&operation, &shape));
    return submit(&operation, how);
}

static char *row_of(const struct span *span, size_t y, size_t z)
{
    return span->base + z * span->slice_pitch + y * span->pitch;
}

static void fill_row(char *row, const struct operation *operation)
{
    if (operation->element_size == 1) {
        memset(row, (int)operation->work.value, operation->width);
        return;
    }
    for (size_t x = 0; x < operation->width; x += operation->element_size)
        memcpy(row + x, &operation->work.value, operation->element_size); /* little-endian */
}

void move_data(const struct operation *operation)
{
    for (size_t z = 0; z < operation->depth; z++) {
        for (size_t y = 0; y < operation->height; y++) {
            char *row = row_of(&operation->to, y, z);
            if (operation->work.kind == SIM_WORK_MEMSET)
                fill_row(row, operation);
            else
                memmove(row, row_of(&operation->from, y, z), operation->width);
        }
    }
}
