/* Expands the table of driver entry points into their wrappers. */
#include "hooks/call.h"
#include "hooks/driver.h"
#include "hooks/driver_types.h"
#include "hooks/entry.h"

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

// NOLINTBEGIN(bugprone-macro-parentheses): parameter lists and types cannot take parentheses
#define SLOW_HALF(function, route, id, symbol, base, twin, type, parameters, arguments, ...)       \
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
    _Static_assert(__builtin_types_compatible_p(type, __typeof__(&slow_##function)), symbol);

/* The wrapper only tests and tail-jumps, so it needs no stack frame; the slow half has that. */
#define WRAPPER(function, route, id, symbol, base, twin, type, parameters, arguments, ...)       \
    SLOW_HALF(function, route, id, symbol, base, twin, type, parameters, arguments, __VA_ARGS__) \
    CUresult function parameters                                                                 \
    {                                                                                            \
        type target = (type)atomic_load_explicit(&targets[id][route], memory_order_relaxed);     \
        if (SP_LIKELY(target && sp_call_is_idle((struct sp_call){__VA_ARGS__})))                 \
            return target arguments;                                                             \
        return slow_##function arguments;                                                        \
    }

#define ALL_ROUTES(wrapper, front_parameters, id, symbol, base, since, twin, ...)  \
    SP_EXPORT CUresult linked_##id front_parameters __asm__(symbol);               \
    static CUresult looked_up_##id front_parameters;                               \
    static CUresult spare_##id front_parameters;                                   \
    wrapper(linked_##id, SP_LINKED, id, symbol, base, twin, __VA_ARGS__)           \
        wrapper(looked_up_##id, SP_LOOKED_UP, id, symbol, base, twin, __VA_ARGS__) \
            wrapper(spare_##id, SP_SPARE, id, symbol, base, twin, __VA_ARGS__)

#define SP_ENTRY(id, symbol, base, since, twin, type, parameters, ...) \
    ALL_ROUTES(WRAPPER, parameters, id, symbol, base, since, twin, type, parameters, __VA_ARGS__)

#ifdef __x86_64__
/*
 * cuLaunchKernel has five arguments on the stack, which GCC loads and stores again around the test:
 * 32 instructions. Declared as one struct they lie in the same place, and are left there.
 */
struct stack_arguments {
    uint64_t words[5];
};
#define WIDE_PARAMETERS                                                        \
    (CUfunction f, uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, \
     struct stack_arguments rest)
typedef CUresult(*wide_function) WIDE_PARAMETERS;

/* Looking the kernel up needs saved registers, so a function of its own does that. */
#define WIDE_WRAPPER(function, route, id, ...)                                          \
    SLOW_HALF(function, route, id, __VA_ARGS__)                                         \
    static __attribute__((noinline)) CUresult labelled_##function WIDE_PARAMETERS       \
    {                                                                                   \
        static void *const volatile slow_half = (void *)slow_##function;                \
        void *target = atomic_load_explicit(&targets[id][route], memory_order_relaxed); \
        if (!SP_LIKELY(target && sp_launch_is_idle(sp_state(), f)))                     \
            target = slow_half;                                                         \
        return ((wide_function)target)(f, a, b, c, d, e, rest);                         \
    }                                                                                   \
    CUresult function WIDE_PARAMETERS                                                   \
    {                                                                                   \
        void *target = atomic_load_explicit(&targets[id][route], memory_order_relaxed); \
        unsigned state = sp_state();                                                    \
        if (target && (state == 0 || (state == SP_ON && sp_launch_is_idle(SP_ON, f))))  \
            return ((wide_function)target)(f, a, b, c, d, e, rest);                     \
        return labelled_##function(f, a, b, c, d, e, rest);                             \
    }
#define SP_WIDE_ENTRY(...) ALL_ROUTES(WIDE_WRAPPER, WIDE_PARAMETERS, __VA_ARGS__)
#endif

#include "hooks/driver_entries.def"
// NOLINTEND(bugprone-macro-parentheses)

static const struct sp_entry entries[] = {
#define SP_ENTRY(id, symbol, base, since, twin, ...)                    \
    {symbol,                                                            \
     base,                                                              \
     since,                                                             \
     twin,                                                              \
     {(void *)linked_##id, (void *)looked_up_##id, (void *)spare_##id}, \
     targets[id]},
#include "hooks/driver_entries.def"
};

const struct sp_entry_table sp_driver_entries = {entries, ENTRY_COUNT};
