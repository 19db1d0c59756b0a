/* From a launch's function handle to what is known of that kernel. Reading takes no lock. */
#ifndef SP_HOOKS_KERNELS_H
#define SP_HOOKS_KERNELS_H

#include "base/map.h"
#include "steps/kernel_traits.h"
#include "window/journal.h"

/* Immutable and never freed. One per name, so that it is the same kernel on every device. */
struct sp_kernel {
    struct sp_label label;
    const char *name;   /* interned; NULL if the driver would not say */
    bool is_collective; /* only under SLOW */
};

struct sp_kernel_slot {
    const void *_Atomic handle;
    const struct sp_kernel *_Atomic kernel;
};

/*
 * Never more than half full. An outgrown table stays, since a reader may be in it. The first slot
 * holds the table's own address, so that a null handle does not find itself there.
 */
struct sp_kernel_table {
    size_t last_offset; /* in bytes, and so also a mask */
    struct sp_kernel_slot slots[1];
};

/* Never NULL. */
extern SP_HIDDEN struct sp_kernel_table *_Atomic sp_kernel_table;

/* Three instructions with the mask, since the factor fits in one. */
SP_INLINE size_t sp_kernel_hash(const void *handle)
{
    return (uintptr_t)handle * 0x61c88647 >> 24;
}

SP_INLINE struct sp_kernel_slot *sp_kernel_slot_at(struct sp_kernel_table *table, size_t offset)
{
    return (struct sp_kernel_slot *)((char *)table + offsetof(struct sp_kernel_table, slots) +
                                     offset);
}

/* NULL for a handle that is new. */
SP_INLINE const struct sp_kernel *sp_kernel_known(const void *handle)
{
    struct sp_kernel_table *table = atomic_load_explicit(&sp_kernel_table, memory_order_acquire);
    for (size_t offset = sp_kernel_hash(handle);; offset += sizeof *table->slots) {
        offset &= table->last_offset;
        struct sp_kernel_slot *slot = sp_kernel_slot_at(table, offset);
        const void *held = atomic_load_explicit(&slot->handle, memory_order_acquire);
        if (SP_LIKELY(held == handle))
            return atomic_load_explicit(&slot->kernel, memory_order_acquire);
        if (!held || table->last_offset == 0)
            return NULL;
    }
}

/* The same, but NULL too for one that is not in the first place tried. It needs two registers. */
SP_INLINE const struct sp_kernel *sp_kernel_at_hand(const void *handle)
{
    struct sp_kernel_table *table = atomic_load_explicit(&sp_kernel_table, memory_order_acquire);
    struct sp_kernel_slot *slot =
        sp_kernel_slot_at(table, sp_kernel_hash(handle) & table->last_offset);
    if (atomic_load_explicit(&slot->handle, memory_order_acquire) != handle)
        return NULL;
    const struct sp_kernel *kernel = atomic_load_explicit(&slot->kernel, memory_order_acquire);
    if (!kernel)
        __builtin_unreachable();
    return kernel;
}

/* Asks the driver about a new handle. NULL only for a null handle, or if memory has run out. */
const struct sp_kernel *sp_kernel_find(const void *handle);

/* Whether sp_kernel_name(), or with no name sp_kernel_alias(), would change nothing. */
SP_INLINE bool sp_kernel_is_known_as(const void *handle, const char *name, const void *original)
{
    const struct sp_kernel *kernel = sp_kernel_known(handle);
    if (!name)
        return kernel == sp_kernel_known(original);
    return kernel && kernel->name && strcmp(kernel->name, name) == 0;
}

/* The driver has just made `handle`, perhaps at the address of one that was unloaded. */
void sp_kernel_name(const void *handle, const char *name);
void sp_kernel_alias(const void *handle, const void *original);

#endif
