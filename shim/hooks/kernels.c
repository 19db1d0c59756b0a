#include "hooks/kernels.h"

#include "analysis/meaning.h"
#include "base/intern.h"
#include "base/kernel_name.h"
#include "base/log.h"
#include "base/mishap.h"
#include "hooks/driver.h"
#include "window/seen.h"
#include "window/state.h"

#include <pthread.h>

#define FIRST_SLOTS 16384 /* so that few handles collide; its pages are touched only as used */
#define MOST_SLOTS ((size_t)1 << 21) /* for a host that compiles kernels without end */

static struct sp_kernel_table empty_table = {.slots = {{.handle = &empty_table}}};
struct sp_kernel_table *_Atomic sp_kernel_table = &empty_table;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t handles;
static struct sp_map by_name = {.value_size = sizeof(struct sp_kernel *)};

static void store(struct sp_kernel_table *table, const void *handle, const struct sp_kernel *kernel)
{
    size_t offset = sp_kernel_hash(handle);
    struct sp_kernel_slot *slot;
    while ((slot = sp_kernel_slot_at(table, offset & table->last_offset))->handle &&
           slot->handle != handle)
        offset += sizeof *slot;
    slot->kernel = kernel;
    slot->handle = handle; /* last: it is what readers go by */
}

static bool make_room(void)
{
    struct sp_kernel_table *old = sp_kernel_table;
    size_t slot_size = sizeof *old->slots;
    size_t slots = old->last_offset / slot_size + 1;
    if (handles < slots / 2)
        return true;
    size_t more = SP_MAX(slots * 2, FIRST_SLOTS);
    struct sp_kernel_table *table =
        more <= MOST_SLOTS ? sp_allocated(calloc(1, sizeof *table + more * slot_size)) : NULL;
    if (!table)
        return false;
    table->last_offset = (more - 1) * slot_size;
    table->slots[0].handle = table;
    for (size_t i = 1; i < slots; i++) {
        const struct sp_kernel_slot *slot = sp_kernel_slot_at(old, i * slot_size);
        if (slot->handle)
            store(table, slot->handle, slot->kernel);
    }
    sp_kernel_table = table;
    return true;
}

/* With the lock held. */
static void remember(const void *handle, const struct sp_kernel *kernel)
{
    bool is_new = !sp_kernel_known(handle);
    if (kernel && (!is_new || make_room())) {
        store(sp_kernel_table, handle, kernel);
        handles += is_new;
    }
}

static void warn_if_mangled(const char *name)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (name && sp_demangler_is_missed(name) && !atomic_flag_test_and_set(&said))
        sp_log(SP_LOG_INFO, "libstdc++.so.6 would not load, so the marker sees C++ kernels only by "
                            "their mangled names");
}

static void match_markers(struct sp_label *label, const char *name)
{
    const struct sp_marker_list *markers = &sp_config.markers;
    unsigned phases = sp_marker_match(markers, SP_MARKER_KERNEL, name, sp_kernel_name_matches);
    if (phases)
        label->traits |= SP_TRAIT_MARKED;
    phases |= sp_marker_match(markers, SP_MARKER_OPTIMIZER, name, sp_kernel_name_matches);
    label->id = sp_id_with_match(label->id, phases);
    if (!phases && sp_has_marker(markers, SP_MARKER_KERNEL))
        warn_if_mangled(name);
    if (name && (sp_has_marker(markers, SP_MARKER_KERNEL) || (label->traits & SP_TRAIT_OPTIMIZER)))
        sp_seen_add(SP_SEEN_KERNELS, name);
}

static struct sp_label label_for(const void *handle, const char *name)
{
    const struct sp_marker_list *markers = &sp_config.markers;
    struct sp_label label = {.kind = SP_SIGNAL_KERNEL};
    label.id = name ? sp_kernel_id(name) : (uint32_t)sp_hash_number((uintptr_t)handle);
    if (name && sp_markers_back_date(markers))
        label.traits = sp_kernel_traits(name);
    if (!sp_markers_are_automatic(markers))
        match_markers(&label, name);
    return label;
}

static const struct sp_kernel *learn(const void *handle, const char *name)
{
    name = name ? sp_intern(name) : NULL;
    struct sp_kernel described = {label_for(handle, name), name,
                                  name && sp_keeps_evidence(&sp_config) &&
                                      sp_kernel_is_collective(name)};
    pthread_mutex_lock(&lock);
    struct sp_kernel **known =
        sp_map_put(&by_name, (uintptr_t)(name ? (const void *)name : handle));
    if (known && !*known) {
        *known = sp_allocated(malloc(sizeof described));
        if (*known)
            **known = described;
    }
    const struct sp_kernel *kernel = known ? *known : NULL;
    remember(handle, kernel);
    pthread_mutex_unlock(&lock);
    return kernel;
}

const struct sp_kernel *sp_kernel_find(const void *handle)
{
    const struct sp_kernel *kernel = sp_kernel_known(handle);
    return kernel || !handle ? kernel : learn(handle, sp_driver_kernel_name(handle));
}

void sp_kernel_name(const void *handle, const char *name)
{
    if (!sp_kernel_is_known_as(handle, name, NULL))
        learn(handle, name);
}

void sp_kernel_alias(const void *handle, const void *original)
{
    const struct sp_kernel *kernel = sp_kernel_known(original);
    if (!kernel || kernel == sp_kernel_known(handle))
        return;
    pthread_mutex_lock(&lock);
    remember(handle, kernel);
    pthread_mutex_unlock(&lock);
}
