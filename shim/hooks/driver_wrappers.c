/* Expands the table of driver entry points into their wrappers. */
#include "hooks/call.h"
#include "hooks/driver.h"
#include "hooks/entry.h"

#include <cudaTypedefs.h>

/* The header keeps this one for NVIDIA's own builds. */
typedef CUresult (*PFN_cuStreamBeginCapture_v10000)(CUstream);

enum {
#define SP_ENTRY(id, ...) id,
#include "hooks/driver_entries.def"
    ENTRY_COUNT
};

static void *_Atomic targets[ENTRY_COUNT][SP_ROUTES];

static void *find_target(void *_Atomic *target, const char *symbol, const void *caller)
{
    if (!*target) {
        *target = sp_entry_resolve(symbol, caller);
        sp_driver_prepare();
    }
    return *target;
}

/* The wrapper only tests and tail-jumps, so it needs no stack frame; the slow half has that. */
#define WRAPPER(function, route, id, symbol, base, twin, type, parameters, arguments, ...)         \
    static __attribute__((noinline)) CUresult slow_##function parameters                           \
    {                                                                                              \
        type target = (type)find_target(&targets[id][route], symbol, __builtin_return_address(0)); \
        if (!target)                                                                               \
            return CUDA_ERROR_NOT_FOUND;                                                           \
        struct sp_call call = {.name = (base), .per_thread = (twin), __VA_ARGS__};                 \
        sp_call_enter(&call);                                                                      \
        CUresult result = target arguments;                                                        \
        sp_call_leave(&call, result);                                                              \
        return result;                                                                             \
    }                                                                                              \
    CUresult function parameters                                                                   \
    {                                                                                              \
        type target = (type)atomic_load_explicit(&targets[id][route], memory_order_relaxed);       \
        if (SP_LIKELY(target && sp_call_is_idle((struct sp_call){__VA_ARGS__})))                   \
            return target arguments;                                                               \
        return slow_##function arguments;                                                          \
    }

// NOLINTBEGIN(bugprone-macro-parentheses): parameter lists and types cannot take parentheses
#define SP_ENTRY(id, symbol, base, since, twin, type, parameters, ...)                     \
    SP_EXPORT CUresult linked_##id parameters __asm__(symbol);                             \
    static CUresult looked_up_##id parameters;                                             \
    _Static_assert(__builtin_types_compatible_p(type, __typeof__(&linked_##id)), symbol);  \
    WRAPPER(linked_##id, SP_LINKED, id, symbol, base, twin, type, parameters, __VA_ARGS__) \
    WRAPPER(looked_up_##id, SP_LOOKED_UP, id, symbol, base, twin, type, parameters, __VA_ARGS__)
#include "hooks/driver_entries.def"
// NOLINTEND(bugprone-macro-parentheses)

static const struct sp_entry entries[] = {
#define SP_ENTRY(id, symbol, base, since, twin, ...) \
    {symbol, base, since, twin, {(void *)linked_##id, (void *)looked_up_##id}, targets[id]},
#include "hooks/driver_entries.def"
};

const struct sp_entry_table sp_driver_entries = {entries, ENTRY_COUNT};
