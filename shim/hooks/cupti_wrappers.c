/* The calls by which the host takes CUPTI for itself. We let go before each, and note its effect.
 */
#include "base/thread.h"
#include "collect/cupti_buffers.h"
#include "collect/cupti_host.h"
#include "hooks/lookup.h"
#include "window/control.h"
#include "window/lifecycle.h"

#include <errno.h>

/* clang-format off */
#define CUPTI_ENTRIES(X) \
    X(cuptiSubscribe, (CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data), \
      (handle, callback, data), sp_cupti_host.subscribed = true) \
    X(cuptiSubscribe_v2, (CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data, \
      CUpti_SubscriberParams *params), (handle, callback, data, params), sp_cupti_host.subscribed = true) \
    X(cuptiUnsubscribe, (CUpti_SubscriberHandle handle), (handle), sp_cupti_host.subscribed = false) \
    X(cuptiActivityRegisterCallbacks, (CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc complete), \
      (request, complete), note_callbacks(request, complete)) \
    X(cuptiActivityEnable, (CUpti_ActivityKind kind), (kind), sp_cupti_host_set_kind(kind, true)) \
    X(cuptiActivityEnableAndDump, (CUpti_ActivityKind kind), (kind), sp_cupti_host_set_kind(kind, true)) \
    X(cuptiActivityEnableContext, (CUcontext context, CUpti_ActivityKind kind), (context, kind), sp_cupti_host_set_kind(kind, true)) \
    X(cuptiActivityDisable, (CUpti_ActivityKind kind), (kind), sp_cupti_host_set_kind(kind, false)) \
    X(cuptiActivityDisableContext, (CUcontext context, CUpti_ActivityKind kind), (context, kind), sp_cupti_host_set_kind(kind, false)) \
    X(cuptiActivitySetAttribute, (CUpti_ActivityAttribute attribute, size_t *size, void *value), (attribute, size, value), (void)0) \
    X(cuptiActivityRegisterTimestampCallback, (CUpti_TimestampCallbackFunc clock), (clock), (void)0) \
    X(cuptiSetThreadIdType, (CUpti_ActivityThreadIdType type), (type), (void)0) \
    X(cuptiFinalize, (void), (), sp_cupti_host_finalised())
/* clang-format on */

enum {
#define ID(symbol, ...) id_##symbol,
    CUPTI_ENTRIES(ID) ENTRY_COUNT
};

static void *_Atomic targets[ENTRY_COUNT][SP_ROUTES];

static void note_callbacks(CUpti_BuffersCallbackRequestFunc request,
                           CUpti_BuffersCallbackCompleteFunc complete)
{
    sp_cupti_host_set_callbacks(request, complete);
    if (sp_cupti_buffers_are_out())
        sp_cupti_buffers_hand_back();
}

/* Returns whether the call is the host's, in a process that we watch. */
static bool step_aside(const void *caller)
{
    int saved_errno = errno;
    bool watched =
        sp_lifecycle_is_armed_here() && !sp_thread_is_ours && !sp_lookup_is_cupti(caller);
    if (watched)
        sp_control_yield();
    errno = saved_errno;
    return watched;
}

/* The linked route resolves each time: these calls are rare, and two CUPTIs may be mapped. */
// NOLINTBEGIN(bugprone-macro-parentheses): parameter lists cannot take parentheses
#define WRAPPER(function, route, symbol, parameters, arguments, effect)                         \
    CUptiResult function parameters                                                             \
    {                                                                                           \
        const void *caller = __builtin_return_address(0);                                       \
        __typeof__(symbol) *target = (route) == SP_LINKED ? sp_entry_resolve(#symbol, caller)   \
                                                          : targets[id_##symbol][SP_LOOKED_UP]; \
        if (!target)                                                                            \
            return CUPTI_ERROR_NOT_SUPPORTED;                                                   \
        bool watched = step_aside(caller);                                                      \
        CUptiResult result = target arguments;                                                  \
        if (watched && result == CUPTI_SUCCESS)                                                 \
            effect;                                                                             \
        if (watched)                                                                            \
            sp_control_yield_over();                                                            \
        return result;                                                                          \
    }

#define WRAPPERS(symbol, ...)                                      \
    SP_EXPORT __typeof__(symbol) linked_##symbol __asm__(#symbol); \
    static __typeof__(symbol) looked_up_##symbol;                  \
    WRAPPER(linked_##symbol, SP_LINKED, symbol, __VA_ARGS__)       \
    WRAPPER(looked_up_##symbol, SP_LOOKED_UP, symbol, __VA_ARGS__)
CUPTI_ENTRIES(WRAPPERS)
// NOLINTEND(bugprone-macro-parentheses)

static const struct sp_entry entries[] = {
#define ROW(symbol, ...)                                    \
    {#symbol,                                               \
     NULL,                                                  \
     0,                                                     \
     false,                                                 \
     {(void *)linked_##symbol, (void *)looked_up_##symbol}, \
     targets[id_##symbol]},
    CUPTI_ENTRIES(ROW)};

const struct sp_entry_table sp_cupti_entries = {entries, ENTRY_COUNT};
