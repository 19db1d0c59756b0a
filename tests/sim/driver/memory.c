/* Allocations of every kind are host pages that cost nothing until they are touched. */
#include "driver/driver.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#define MOST_DEVICES 256

struct region {
    char *base;
    size_t size;
    CUpti_ActivityMemoryKind kind;
    CUcontext context;
    bool registered; /* the application owns the pages */
};

static struct region *regions; /* sorted by address */
static size_t region_count;
static _Atomic size_t allocated[MOST_DEVICES];

void *as_pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static size_t first_region_after(const void *pointer)
{
    size_t low = 0, high = region_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)regions[middle].base <= (uintptr_t)pointer)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct region *region_holding(const void *pointer)
{
    size_t after = first_region_after(pointer);
    if (after == 0)
        return NULL;
    struct region *region = &regions[after - 1];
    return (uintptr_t)pointer - (uintptr_t)region->base < region->size ? region : NULL;
}

static void add_region(struct region region)
{
    size_t at = first_region_after(region.base);
    regions = sim_grow(regions, region_count, sizeof *regions);
    memmove(&regions[at + 1], &regions[at], (region_count++ - at) * sizeof *regions);
    regions[at] = region;
}

static void account_for(const struct region *region, bool is_release)
{
    CUcontext context = region->context;
    if (region->kind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE && context->id)
        allocated[context->device % MOST_DEVICES] += is_release ? -region->size : region->size;
    struct sim_allocation allocation = {(uintptr_t)region->base,
                                        region->size,
                                        {region->kind, (uint32_t)context->device, context->id},
                                        is_release};
    const struct sim_tool *tool = attached_tool();
    if (tool)
        tool->allocated(this_thread.call, &allocation);
}

/* The driver's lock is free meanwhile. */
static void take_time(void)
{
    if (sim_controls()->malloc_us == 0 || this_thread.own_calls)
        return;
    pthread_mutex_unlock(&driver_lock);
    sim_sleep_until(sim_now() + (uint64_t)sim_controls()->malloc_us * SIM_NS_PER_US);
    pthread_mutex_lock(&driver_lock);
}

static CUresult remove_region(void *pointer, bool registered)
{
    struct region *region = region_holding(pointer);
    if (!region || region->base != pointer || region->registered != registered)
        return registered ? CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED : CUDA_ERROR_INVALID_VALUE;
    if (!registered) {
        account_for(region, true);
        munmap(region->base, region->size);
    }
    size_t later = (size_t)(&regions[--region_count] - region);
    memmove(region, region + 1, later * sizeof *region);
    return CUDA_SUCCESS;
}

size_t memory_allocated(CUdevice device)
{
    return allocated[device % MOST_DEVICES];
}

static size_t free_bytes_on(CUdevice device)
{
    return SIM_BOARD_MEMORY_BYTES - memory_allocated(device);
}

static CUresult map_region(void *pointer_out, size_t size, CUpti_ActivityMemoryKind kind,
                           CUcontext context)
{
    if (!pointer_out || size == 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (kind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE && size > free_bytes_on(context->device))
        return CUDA_ERROR_OUT_OF_MEMORY;
    void *base = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (base == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct region region = {base, size, kind, context, false};
    add_region(region);
    account_for(&region, false);
    memcpy(pointer_out, &base, sizeof base); /* a void * or a CUdeviceptr */
    return CUDA_SUCCESS;
}

CUresult memory_allocate(void *pointer_out, size_t size, CUpti_ActivityMemoryKind kind)
{
    TRY(context_require());
    TRY(capture_check_unsafe_call());
    take_time();
    return map_region(pointer_out, size, kind, context_current());
}

CUresult memory_allocate_async(CUdeviceptr *address, size_t size, CUstream stream)
{
    TRY(stream_resolve(&stream));
    TRY(capture_check_use(stream));
    return map_region(address, size, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, stream->context);
}

CUresult memory_free(void *pointer)
{
    TRY(capture_check_unsafe_call());
    take_time();
    const struct region *region = region_holding(pointer);
    if (region)
        timeline_wait(region->context, region->context->idle_at);
    return remove_region(pointer, false);
}

CUresult memory_free_async(CUdeviceptr address, CUstream stream)
{
    TRY(stream_resolve(&stream));
    TRY(capture_check_use(stream));
    /* A captured graph uses the memory on each launch, so it is kept. */
    return stream->capture ? CUDA_SUCCESS : remove_region(as_pointer(address), false);
}

CUresult memory_register(void *pointer, size_t size)
{
    TRY(context_require());
    if (!pointer || size == 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (region_holding(pointer))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    add_region(
        (struct region){pointer, size, CUPTI_ACTIVITY_MEMORY_KIND_PINNED, context_current(), true});
    return CUDA_SUCCESS;
}

CUresult memory_unregister(void *pointer)
{
    return remove_region(pointer, true);
}

CUresult memory_info(size_t *free_bytes, size_t *total_bytes)
{
    TRY(context_require());
    TRY(STORE(free_bytes, free_bytes_on(context_current()->device)));
    return STORE(total_bytes, SIM_BOARD_MEMORY_BYTES);
}

CUresult memory_locate(struct sim_place *place, const void *pointer, size_t size)
{
    const struct region *region = region_holding(pointer);
    if (!region) {
        *place = (struct sim_place){.kind = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE};
        return pointer ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    }
    *place =
        (struct sim_place){region->kind, (uint32_t)region->context->device, region->context->id};
    size_t room = region->size - (size_t)((const char *)pointer - region->base);
    return size <= room ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult region_attribute(void *value, CUpointer_attribute attribute,
                                 const struct region *region, CUdeviceptr address)
{
    bool on_host = region->kind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
    bool managed = region->kind == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED;
    unsigned type = on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return STORE((CUcontext *)value, region->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return STORE((unsigned *)value, region->context ? type : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return STORE((CUdeviceptr *)value, address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return STORE((void **)value, on_host || managed ? as_pointer(address) : NULL);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return STORE((unsigned *)value, managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return STORE((int *)value, region->context ? region->context->device : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return STORE((void **)value, region->base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return STORE((size_t *)value, region->size);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

CUresult memory_attribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    const struct region *region = region_holding(as_pointer(address));
    return region ? region_attribute(value, attribute, region, address) : CUDA_ERROR_INVALID_VALUE;
}

/* Unlike the single form, this gives null values for memory that CUDA does not know. */
CUresult memory_attributes(unsigned count, const CUpointer_attribute *attributes, void **values,
                           CUdeviceptr address)
{
    static const struct region unknown;
    if (!attributes || !values)
        return CUDA_ERROR_INVALID_VALUE;
    const struct region *region = region_holding(as_pointer(address));
    for (unsigned i = 0; i < count; i++)
        TRY(region_attribute(values[i], attributes[i], region ? region : &unknown,
                             region ? address : 0));
    return CUDA_SUCCESS;
}

CUresult memory_range(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
    const struct region *region = region_holding(as_pointer(address));
    if (!region)
        return CUDA_ERROR_NOT_FOUND;
    if (base)
        *base = (uintptr_t)region->base;
    if (size)
        *size = region->size;
    return CUDA_SUCCESS;
}

CUresult memory_mapped_address(CUdeviceptr *address, void *pointer)
{
    const struct region *region = region_holding(pointer);
    if (!region || region->kind != CUPTI_ACTIVITY_MEMORY_KIND_PINNED)
        return CUDA_ERROR_INVALID_VALUE;
    return STORE(address, (uintptr_t)pointer);
}

static size_t format_size(CUarray_format format)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    default:
        return 4;
    }
}

CUresult array_create(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    if (!array || !shape)
        return CUDA_ERROR_INVALID_VALUE;
    size_t element_size = format_size(shape->Format) * shape->NumChannels;
    struct span span = {.pitch = shape->Width * element_size};
    span.slice_pitch = span.pitch * sim_max(shape->Height, 1);
    TRY(memory_allocate(&span.base, span.slice_pitch * sim_max(shape->Depth, 1),
                        CUPTI_ACTIVITY_MEMORY_KIND_ARRAY));
    *array = handle_new(TAG_ARRAY, sizeof **array);
    (*array)->span = span;
    (*array)->element_size = element_size;
    return CUDA_SUCCESS;
}

CUresult array_create_2d(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    if (!shape)
        return CUDA_ERROR_INVALID_VALUE;
    return array_create(array, &(CUDA_ARRAY3D_DESCRIPTOR){shape->Width, shape->Height, 0,
                                                          shape->Format, shape->NumChannels, 0});
}

CUresult array_destroy(CUarray array)
{
    TRY(handle_check(array, TAG_ARRAY));
    TRY(memory_free(array->span.base));
    handle_retire(array);
    return CUDA_SUCCESS;
}
