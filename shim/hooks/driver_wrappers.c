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
    _Static_assert(__builtin_types_compatible_p(type, __typeof__(&slow_##function)), symbol);      \
    /* For a launch under SLOW that is idle but for its tape. Other calls never come here. */      \
    static __attribute__((noinline)) CUresult taped_##function parameters                          \
    {                                                                                              \
        type target = (type)atomic_load_explicit(&targets[id][route], memory_order_relaxed);       \
        struct sp_tape *tape = sp_own_tape;                                                        \
        struct sp_taped *taped =                                                                   \
            sp_launch_begin_taped(tape, base, (struct sp_call){__VA_ARGS__}.handle);               \
        if (!taped)                                                                                \
            return slow_##function arguments;                                                      \
        CUresult result = target arguments;                                                        \
        uint64_t since = sp_tape_end(tape, taped);                                                 \
        if (since)                                                                                 \
            sp_taping_annotate(tape, taped, since);                                                \
        return result;                                                                             \
    }

/* The wrapper only tests and tail-jumps, so it needs no stack frame; the slow half has that. */
#define WRAPPER(function, route, id, symbol, base, twin, type, parameters, arguments, ...)       \
    SLOW_HALF(function, route, id, symbol, base, twin, type, parameters, arguments, __VA_ARGS__) \
    static __attribute__((noinline)) CUresult lookup_##function parameters                       \
    {                                                                                            \
        type target = (type)atomic_load_explicit(&targets[id][route], memory_order_relaxed);     \
        CUresult result = target arguments;                                                      \
        if (result == CUDA_SUCCESS && sp_lookup_is_news((struct sp_call){__VA_ARGS__})) {        \
            struct sp_call call = {.name = (base), __VA_ARGS__};                                 \
            sp_call_enter(&call);                                                                \
            sp_call_leave(&call, result);                                                        \
        }                                                                                        \
        return result;                                                                           \
    }                                                                                            \
    CUresult function parameters                                                                 \
    {                                                                                            \
        type target = (type)atomic_load_explicit(&targets[id][route], memory_order_relaxed);     \
        if (SP_LIKELY(target && sp_call_is_idle((struct sp_call){__VA_ARGS__})))                 \
            return target arguments;                                                             \
        if (target && (struct sp_call){__VA_ARGS__}.kind == SP_OP_KERNEL &&                      \
            (sp_state() & SP_TAPING))                                                            \
            return taped_##function arguments;                                                   \
        if (target && sp_call_is_lookup((struct sp_call){__VA_ARGS__}))                          \
            return lookup_##function arguments;                                                  \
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

/*
 * For the two entry points that nearly every launch takes. Few registers are free there, so each
 * usual state has a function of its own. The volatile pointers hide the halves' true type.
 */
#define LAUNCH_PATH(form, name, function, route, id, is_idle, otherwise)                     \
    static __attribute__((noinline)) CUresult name##_##function form##_PARAMETERS            \
    {                                                                                        \
        if (!SP_LIKELY(is_idle))                                                             \
            return form##_CALL(otherwise);                                                   \
        return form##_CALL(atomic_load_explicit(&targets[id][route], memory_order_relaxed)); \
    }
#define USUAL_PATH(form, name, function, route, id, state)                                       \
    LAUNCH_PATH(form, name, function, route, id, sp_kernel_is_idle(state, sp_kernel_at_hand(f)), \
                other_##function)

#define LAUNCH_WRAPPER(form, function, route, id, ...)                                  \
    SLOW_HALF(function, route, id, __VA_ARGS__)                                         \
    static void *const volatile halves_##function[] = {(void *)slow_##function,         \
                                                       (void *)taped_##function};       \
    LAUNCH_PATH(form, other, function, route, id, sp_launch_is_idle(sp_state(), f),     \
                halves_##function[0])                                                   \
    USUAL_PATH(form, journalled, function, route, id, SP_JOURNAL_ALL)                   \
    USUAL_PATH(form, sited, function, route, id, SP_SITES_WANTED)                       \
    USUAL_PATH(form, matched, function, route, id, SP_MATCH_KERNELS)                    \
    CUresult function form##_PARAMETERS                                                 \
    {                                                                                   \
        void *target = atomic_load_explicit(&targets[id][route], memory_order_relaxed); \
        unsigned state = sp_state();                                                    \
        if (!SP_LIKELY(target))                                                         \
            return form##_CALL(halves_##function[0]);                                   \
        if (state == 0)                                                                 \
            return form##_CALL(target);                                                 \
        if (state == (SP_ON | SP_JOURNAL_ALL))                                          \
            return form##_CALL(journalled_##function);                                  \
        if (state == (SP_ON | SP_JOURNAL_ALL | SP_SITES_WANTED))                        \
            return form##_CALL(sited_##function);                                       \
        if (state == (SP_ON | SP_MATCH_KERNELS))                                        \
            return form##_CALL(matched_##function);                                     \
        if (state == SP_ON && sp_launch_is_idle(SP_ON, f))                              \
            return form##_CALL(target);                                                 \
        if (state & SP_TAPING)                                                          \
            return form##_CALL(halves_##function[1]);                                   \
        return form##_CALL(other_##function);                                           \
    }

#define EX_PARAMETERS (const CUlaunchConfig *config, CUfunction f, void **params, void **extra)
#define EX_CALL(function) ((PFN_cuLaunchKernelEx_v11060)(function))(config, f, params, extra)
#define EX_WRAPPER(...) LAUNCH_WRAPPER(EX, __VA_ARGS__)
#define SP_EX_ENTRY(...) ALL_ROUTES(EX_WRAPPER, EX_PARAMETERS, __VA_ARGS__)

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

#define WIDE_CALL(function) ((wide_function)(function))(f, a, b, c, d, e, rest)

#define WIDE_WRAPPER(...) LAUNCH_WRAPPER(WIDE, __VA_ARGS__)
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
