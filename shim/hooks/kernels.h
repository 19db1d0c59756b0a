/* From a launch's function handle to what is known of that kernel. Reading takes no lock. */
#ifndef SP_HOOKS_KERNELS_H
#define SP_HOOKS_KERNELS_H

#include "base/map.h"
#include "steps/kernel_traits.h"
#include "window/journal.h"

/* Immutable and never freed. One per name, so that it is the same kernel on every device. */
struct sp_kernel {
    struct sp_label label;
    const char *name; /* interned; NULL if the driver would not say */
};

struct sp_kernel_slot {
    const void *_Atomic handle;
    const struct sp_kernel *_Atomic kernel;
};

/* Never more than half full. An outgrown table stays, since a reader may be in it. */
struct sp_kernel_table {
    size_t mask;
    struct sp_kernel_slot slots[];
};

extern SP_HIDDEN struct sp_kernel_table *_Atomic sp_kernel_table;

SP_INLINE struct sp_kernel_slot *sp_kernel_slot(struct sp_kernel_table *table, const void *handle)
{
    for (size_t index = sp_hash_number((uintptr_t)handle);; index++) {
        struct sp_kernel_slot *slot = &table->slots[index & table->mask];
        const void *held = atomic_load_explicit(&slot->handle, memory_order_acquire);
        if (SP_LIKELY(held == handle) || !held)
            return slot;
    }
}

/* NULL for a handle that is new. */
SP_INLINE const struct sp_kernel *sp_kernel_known(const void *handle)
{
    struct sp_kernel_table *table = atomic_load_explicit(&sp_kernel_table, memory_order_acquire);
    if (!table)
        return NULL;
    struct sp_kernel_slot *slot = sp_kernel_slot(table, handle);
    if (atomic_load_explicit(&slot->handle, memory_order_acquire) != handle)
        return NULL; /* empty, though another thread may be filling it */
    return atomic_load_explicit(&slot->kernel, memory_order_acquire);
}

/* Asks the driver about a new handle. NULL only for a null handle, or if memory has run out. */
const struct sp_kernel *sp_kernel_find(const void *handle);

/* The driver has just made `handle`, perhaps at the address of one that was unloaded. */
void sp_kernel_name(const void *handle, const char *name);
void sp_kernel_alias(const void *handle, const void *original);

#endif
