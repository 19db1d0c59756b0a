/* NVTX 3 injection: NVTX loads this library by NVTX_INJECTION64_PATH and lets it fill its tables.
 */
#include "base/glob.h"
#include "base/intern.h"
#include "base/thread.h"
#include "hooks/capture.h"
#include "trace/inbox.h"
#include "window/control.h"
#include "window/lifecycle.h"
#include "window/seen.h"
#include "window/state.h"
#include "window/stepper.h"

#include <errno.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#define LONGEST_NAME 1024
#define LONGEST_WIDE_NAME 256 /* converted on the host's stack */

/* Domain and string handles are interned strings, so they need no table and no clean-up. */
#define DOMAIN_NAME(handle) ((const char *)(handle))

static _Atomic uint64_t last_range_id;

static bool is_wanted(void)
{
    unsigned state = sp_state();
    return (state & SP_RECORDING) || (state != 0 && sp_config.marker.kind == SP_MARKER_NVTX);
}

static void record(enum sp_event_kind kind, nvtxDomainHandle_t domain, const char *name,
                   uint64_t id, uint64_t ns)
{
    struct sp_event event = {
        .kind = kind,
        .op = SP_OP_OTHER,
        .start = ns,
        .end = ns,
        .name = name ? strndup(name, LONGEST_NAME) : NULL,
        .thread = sp_thread_id(),
        .nvtx = {DOMAIN_NAME(domain), id},
    };
    sp_inbox_add(&event, 1);
}

static bool is_marker_hit(const char *name)
{
    if (!name || sp_config.marker.kind != SP_MARKER_NVTX)
        return false;
    if (!sp_glob_match(sp_config.marker.glob, name)) {
        sp_seen_add(name);
        return false;
    }
    sp_seen_stop();
    return sp_lifecycle_start();
}

/* `name` is NULL at the end of a range. */
static void annotate(enum sp_event_kind kind, nvtxDomainHandle_t domain, const char *name,
                     uint64_t id)
{
    if (!is_wanted() || sp_thread_inside)
        return;
    int saved_errno = errno;
    sp_thread_inside = true;
    bool is_hit = is_marker_hit(name);
    struct sp_ring *ring = is_hit || (sp_state() & SP_RECORDING) ? sp_journal_ring() : NULL;
    if (ring) {
        uint64_t ns = sp_ring_enter(ring);
        if (is_hit)
            sp_stepper_note(ring, (struct sp_label){.kind = SP_SIGNAL_MARK}, ns, 0);
        bool recording = sp_state() & SP_RECORDING;
        if (recording)
            record(kind, domain, name, id, ns);
        sp_ring_leave(ring);
        /* The best moment to attach: outside any CUDA call. */
        if (recording && is_hit)
            sp_control_await_attach(sp_capture_is_own());
    }
    sp_thread_inside = false;
    errno = saved_errno;
}

struct narrow {
    char text[LONGEST_WIDE_NAME + 4];
};

/* To UTF-8, whatever the locale. */
static const char *narrow(struct narrow *buffer, const wchar_t *wide)
{
    size_t length = 0;
    for (; wide && *wide && length < LONGEST_WIDE_NAME; wide++) {
        uint32_t code = (uint32_t)*wide <= 0x10ffff ? (uint32_t)*wide : 0xfffd;
        int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        buffer->text[length++] = (char)((more ? 0xff80U >> more : 0) | code >> 6 * more);
        while (more-- > 0)
            buffer->text[length++] = (char)(0x80 | (code >> 6 * more & 0x3f));
    }
    buffer->text[length] = '\0';
    return buffer->text;
}

static void annotate_wide(enum sp_event_kind kind, nvtxDomainHandle_t domain, const wchar_t *name,
                          uint64_t id)
{
    struct narrow buffer;
    if (is_wanted())
        annotate(kind, domain, narrow(&buffer, name), id);
}

static void annotate_event(enum sp_event_kind kind, nvtxDomainHandle_t domain,
                           const nvtxEventAttributes_t *event, uint64_t id)
{
    if (!is_wanted())
        return;
    int32_t type = event ? event->messageType : NVTX_MESSAGE_UNKNOWN;
    const char *name = NULL;
    if (type == NVTX_MESSAGE_TYPE_ASCII)
        name = event->message.ascii;
    else if (type == NVTX_MESSAGE_TYPE_REGISTERED)
        name = (const char *)event->message.registered;
    if (type == NVTX_MESSAGE_TYPE_UNICODE)
        annotate_wide(kind, domain, event->message.unicode, id);
    else
        annotate(kind, domain, name ? name : "", id);
}

static uint64_t new_range_id(void)
{
    return atomic_fetch_add_explicit(&last_range_id, 1, memory_order_relaxed) + 1;
}

/*
 * The four ways to give a message, for each of marks, pushes and starts. Pushes and pops return
 * what they would with no tool attached.
 */
#define FORMS(action, type, kind, new_id, finish)                                                 \
    static type action##_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) \
    {                                                                                             \
        uint64_t id = new_id;                                                                     \
        annotate_event(kind, domain, event, id);                                                  \
        finish;                                                                                   \
    }                                                                                             \
    static type action##_event(const nvtxEventAttributes_t *event)                                \
    {                                                                                             \
        uint64_t id = new_id;                                                                     \
        annotate_event(kind, NULL, event, id);                                                    \
        finish;                                                                                   \
    }                                                                                             \
    static type action##_ascii(const char *name)                                                  \
    {                                                                                             \
        uint64_t id = new_id;                                                                     \
        annotate(kind, NULL, name ? name : "", id);                                               \
        finish;                                                                                   \
    }                                                                                             \
    static type action##_wide(const wchar_t *name)                                                \
    {                                                                                             \
        uint64_t id = new_id;                                                                     \
        annotate_wide(kind, NULL, name, id);                                                      \
        finish;                                                                                   \
    }

FORMS(mark, void, SP_EVENT_MARK, 0, return )
FORMS(push, int, SP_EVENT_PUSH, 0, return NVTX_NO_PUSH_POP_TRACKING)
FORMS(start, nvtxRangeId_t, SP_EVENT_START, new_range_id(), return id)

static int pop_in_domain(nvtxDomainHandle_t domain)
{
    if (sp_state() & SP_RECORDING)
        annotate(SP_EVENT_POP, domain, NULL, 0);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int pop(void)
{
    return pop_in_domain(NULL);
}

static void end_in_domain(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    if (sp_state() & SP_RECORDING)
        annotate(SP_EVENT_END, domain, NULL, id);
}

static void end(nvtxRangeId_t id)
{
    end_in_domain(NULL, id);
}

static const char *make_handle(const char *name)
{
    int saved_errno = errno;
    const char *handle = sp_intern(name ? name : "");
    errno = saved_errno;
    return handle;
}

static nvtxDomainHandle_t create_domain(const char *name)
{
    return (nvtxDomainHandle_t)make_handle(name);
}

static nvtxDomainHandle_t create_wide_domain(const wchar_t *name)
{
    struct narrow buffer;
    return create_domain(narrow(&buffer, name));
}

static nvtxStringHandle_t register_string(nvtxDomainHandle_t domain, const char *text)
{
    (void)domain;
    return (nvtxStringHandle_t)make_handle(text);
}

static nvtxStringHandle_t register_wide_string(nvtxDomainHandle_t domain, const wchar_t *text)
{
    struct narrow buffer;
    return register_string(domain, narrow(&buffer, text));
}

/* The conditional makes the compiler check the function against NVTX's own type for it. */
#define HANDLER(module, name, function)                                         \
    {                                                                           \
        NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##name,                   \
            (NvtxFunctionPointer)(1 ? (function) : (nvtx##name##_impl_fntype)0) \
    }

static const struct {
    NvtxCallbackModule module;
    unsigned id;
    NvtxFunctionPointer function;
} handlers[] = {
    HANDLER(CORE, MarkEx, mark_event),
    HANDLER(CORE, MarkA, mark_ascii),
    HANDLER(CORE, MarkW, mark_wide),
    HANDLER(CORE, RangeStartEx, start_event),
    HANDLER(CORE, RangeStartA, start_ascii),
    HANDLER(CORE, RangeStartW, start_wide),
    HANDLER(CORE, RangeEnd, end),
    HANDLER(CORE, RangePushEx, push_event),
    HANDLER(CORE, RangePushA, push_ascii),
    HANDLER(CORE, RangePushW, push_wide),
    HANDLER(CORE, RangePop, pop),
    HANDLER(CORE2, DomainMarkEx, mark_in_domain),
    HANDLER(CORE2, DomainRangeStartEx, start_in_domain),
    HANDLER(CORE2, DomainRangeEnd, end_in_domain),
    HANDLER(CORE2, DomainRangePushEx, push_in_domain),
    HANDLER(CORE2, DomainRangePop, pop_in_domain),
    HANDLER(CORE2, DomainRegisterStringA, register_string),
    HANDLER(CORE2, DomainRegisterStringW, register_wide_string),
    HANDLER(CORE2, DomainCreateA, create_domain),
    HANDLER(CORE2, DomainCreateW, create_wide_domain),
};

/* Called once for each copy of NVTX in the process. Returning 0 leaves that copy off. */
SP_EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table)
{
    sp_lifecycle_configure();
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
    if (!sp_config.armed || !callbacks)
        return 0;
    for (size_t i = 0; i < SP_COUNT(handlers); i++) {
        NvtxFunctionTable table = NULL;
        unsigned size = 0;
        if (callbacks->GetModuleFunctionTable(handlers[i].module, &table, &size) && table &&
            handlers[i].id < size && table[handlers[i].id])
            *table[handlers[i].id] = handlers[i].function;
    }
    return 1;
}
