/* Finds and loads CUPTI. The library is never linked to it, and never unloads it. */
#ifndef SP_COLLECT_CUPTI_API_H
#define SP_COLLECT_CUPTI_API_H

#include "base/compiler.h"

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

#define SP_CUPTI_FUNCTIONS(X)    \
    X(GetVersion)                \
    X(GetResultString)           \
    X(GetTimestamp)              \
    X(GetCallbackName)           \
    X(GetThreadIdType)           \
    X(SetThreadIdType)           \
    X(Subscribe)                 \
    X(Unsubscribe)               \
    X(EnableCallback)            \
    X(Finalize)                  \
    X(ActivityRegisterCallbacks) \
    X(ActivityEnable)            \
    X(ActivityDisable)           \
    X(ActivityFlushAll)          \
    X(ActivityGetNextRecord)     \
    X(ActivityGetNumDroppedRecords)

/* CUPTI's own functions, never our hooks on them. */
struct sp_cupti_api {
#define SP_FIELD(name) __typeof__(cupti##name) *(name);
    SP_CUPTI_FUNCTIONS(SP_FIELD)
#undef SP_FIELD
    uint32_t version;
};

extern SP_HIDDEN struct sp_cupti_api sp_cupti;

/*
 * Fills sp_cupti, on the control thread. `chosen` is the CUPTI setting, or NULL. Returns NULL, or
 * why there is no CUPTI, as an interned string.
 */
const char *sp_cupti_load(const char *chosen);

/* "cuptiX failed with CUPTI_ERROR_Y (N)", interned; NULL for success. */
const char *sp_cupti_failure(const char *function, CUptiResult result);

/* A subscription left held would keep out the host's profiler, so a failure is logged too. */
const char *sp_cupti_unsubscribe(CUpti_SubscriberHandle handle);

#define SP_CUPTI_TRY(name, ...) sp_cupti_failure("cupti" #name, sp_cupti.name(__VA_ARGS__))
/* For calls that put something back: their failure would stay with the host, so they get two tries.
 */
#define SP_CUPTI_INSIST(name, ...) \
    (sp_cupti.name(__VA_ARGS__) == CUPTI_SUCCESS ? NULL : SP_CUPTI_TRY(name, __VA_ARGS__))

#endif
