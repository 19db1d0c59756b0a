/* NVTX 3 injection: NVTX loads this library by NVTX_INJECTION64_PATH and lets it fill its tables.
 */
#include "base/intern.h"
#include "hooks/marks.h"
#include "hooks/nvtx_chain.h"
#include "window/lifecycle.h"
#include "window/state.h"

#include <errno.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#define LONGEST_WIDE_NAME 256 /* converted on the host's stack */

/* The calls that we handle, by module. Another tool's handlers for the rest stay as they are. */
/* clang-format off */
#define CALLS(X) \
    X(CORE, MarkEx) X(CORE, MarkA) X(CORE, MarkW) \
    X(CORE, RangeStartEx) X(CORE, RangeStartA) X(CORE, RangeStartW) X(CORE, RangeEnd) \
    X(CORE, RangePushEx) X(CORE, RangePushA) X(CORE, RangePushW) X(CORE, RangePop) \
    X(CORE2, DomainMarkEx) X(CORE2, DomainRangeStartEx) X(CORE2, DomainRangeEnd) \
    X(CORE2, DomainRangePushEx) X(CORE2, DomainRangePop) \
    X(CORE2, DomainRegisterStringA) X(CORE2, DomainRegisterStringW) \
    X(CORE2, DomainCreateA) X(CORE2, DomainCreateW)
/* clang-format on */

enum {
#define CALL_ID(module, call) CALL_##call,
    CALLS(CALL_ID) CALL_COUNT
};

/* The handlers of the tool that we pass calls on to; NULL for none. */
static _Atomic NvtxFunctionPointer next_handlers[CALL_COUNT];
#define NEXT(call) ((nvtx##call##_impl_fntype)next_handlers[CALL_##call])

static _Atomic uint64_t last_range_id;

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

/* Our own handles are interned strings, so they need no table and no clean-up. */
static const char *name_of_domain(nvtxDomainHandle_t domain)
{
    bool is_foreign = NEXT(DomainCreateA) || NEXT(DomainCreateW);
    return domain && is_foreign ? sp_nvtx_name_of(domain, NULL) : (const char *)domain;
}

SP_INLINE const char *name_of_string(nvtxDomainHandle_t domain, nvtxStringHandle_t string)
{
    bool is_foreign = NEXT(DomainRegisterStringA) || NEXT(DomainRegisterStringW);
    return string && is_foreign ? sp_nvtx_name_of(domain, string) : (const char *)string;
}

/* NULL also if it would have to be converted. */
SP_INLINE const char *ready_name_of(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    int32_t type = event ? event->messageType : NVTX_MESSAGE_UNKNOWN;
    if (type == NVTX_MESSAGE_TYPE_REGISTERED)
        return name_of_string(domain, event->message.registered);
    return type == NVTX_MESSAGE_TYPE_ASCII ? event->message.ascii : NULL;
}

static const char *name_of_event(struct narrow *buffer, nvtxDomainHandle_t domain,
                                 const nvtxEventAttributes_t *event)
{
    bool is_wide = event && event->messageType == NVTX_MESSAGE_TYPE_UNICODE;
    return is_wide ? narrow(buffer, event->message.unicode) : ready_name_of(domain, event);
}

static struct sp_annotation annotation_in(nvtxDomainHandle_t domain, enum sp_event_kind kind)
{
    return (struct sp_annotation){
        .kind = kind, .domain = domain, .domain_name = name_of_domain(domain)};
}

static struct sp_annotation begin(enum sp_event_kind kind, nvtxDomainHandle_t domain,
                                  const char *name)
{
    struct sp_annotation annotation = annotation_in(domain, kind);
    annotation.name = name ? name : "";
    sp_marks_before(&annotation);
    return annotation;
}

__attribute__((noinline)) static void end(enum sp_event_kind kind, nvtxDomainHandle_t domain,
                                          nvtxRangeId_t id)
{
    struct sp_annotation annotation = annotation_in(domain, kind);
    annotation.id = id;
    sp_marks_after(&annotation);
}

static uint64_t new_range_id(void)
{
    return atomic_fetch_add_explicit(&last_range_id, 1, memory_order_relaxed) + 1;
}

/* How each kind of call is passed on. With no next tool, a push returns what it would with none. */
#define PASS_MARK(call, arguments) (NEXT(call) ? NEXT(call) arguments : (void)0)
#define PASS_PUSH(call, arguments) (NEXT(call) ? NEXT(call) arguments : NVTX_NO_PUSH_POP_TRACKING)
#define PASS_START(call, arguments) (NEXT(call) ? NEXT(call) arguments : new_range_id())

/* What becomes of the result, on the full path. */
#define KEEP_MARK
#define KEEP_PUSH int result =
#define KEEP_START nvtxRangeId_t result = annotation.id =

/* Three paths, each a function of its own, so that none pays for the frame of a longer one. */
// NOLINTBEGIN(bugprone-macro-parentheses): parameter lists and types cannot take parentheses
#define FORM(call, parameters, arguments, domain, ready_name, name, type, KIND, finish, yield)    \
    __attribute__((noinline)) static type fully_##call parameters                                 \
    {                                                                                             \
        __attribute__((unused)) struct narrow buffer;                                             \
        struct sp_annotation annotation = begin(SP_EVENT_##KIND, domain, name);                   \
        KEEP_##KIND PASS_##KIND(call, arguments);                                                 \
        sp_marks_after(&annotation);                                                              \
        finish;                                                                                   \
    }                                                                                             \
    __attribute__((noinline)) static type by_name_##call parameters                               \
    {                                                                                             \
        bool is_idle = sp_marks_skip(SP_EVENT_##KIND, domain, ready_name);                        \
        yield is_idle ? PASS_##KIND(call, arguments) : fully_##call arguments;                    \
    }                                                                                             \
    static type on_##call parameters                                                              \
    {                                                                                             \
        bool is_idle =                                                                            \
            !sp_marks_wanted() || sp_marks_skip_at_a_glance(SP_EVENT_##KIND, domain, ready_name); \
        yield is_idle ? PASS_##KIND(call, arguments) : by_name_##call arguments;                  \
    }
// NOLINTEND(bugprone-macro-parentheses)

/* The four ways to give a message, for each of marks, pushes and starts. */
#define FORMS(stem, ...)                                                                    \
    FORM(Domain##stem##Ex, (nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event), \
         (domain, event), domain, ready_name_of(domain, event),                             \
         name_of_event(&buffer, domain, event), __VA_ARGS__)                                \
    FORM(stem##Ex, (const nvtxEventAttributes_t *event), (event), NULL,                     \
         ready_name_of(NULL, event), name_of_event(&buffer, NULL, event), __VA_ARGS__)      \
    FORM(stem##A, (const char *text), (text), NULL, text, text, __VA_ARGS__)                \
    FORM(stem##W, (const wchar_t *text), (text), NULL, NULL, narrow(&buffer, text), __VA_ARGS__)

FORMS(Mark, void, MARK, return, )
FORMS(RangePush, int, PUSH, return result, return )
FORMS(RangeStart, nvtxRangeId_t, START, return result, return )

static int on_DomainRangePop(nvtxDomainHandle_t domain)
{
    int result = PASS_PUSH(DomainRangePop, (domain));
    if (sp_marks_wanted() && !sp_marks_skip_pop(domain))
        end(SP_EVENT_POP, domain, 0);
    return result;
}

static int on_RangePop(void)
{
    int result = PASS_PUSH(RangePop, ());
    if (sp_marks_wanted() && !sp_marks_skip_pop(NULL))
        end(SP_EVENT_POP, NULL, 0);
    return result;
}

static void on_DomainRangeEnd(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    PASS_MARK(DomainRangeEnd, (domain, id));
    if (sp_marks_wanted())
        end(SP_EVENT_END, domain, id);
}

static void on_RangeEnd(nvtxRangeId_t id)
{
    PASS_MARK(RangeEnd, (id));
    if (sp_marks_wanted())
        end(SP_EVENT_END, NULL, id);
}

static const char *intern(const char *name)
{
    int saved_errno = errno;
    const char *copy = sp_intern(name ? name : "");
    errno = saved_errno;
    return copy;
}

static nvtxDomainHandle_t name_domain(nvtxDomainHandle_t domain, const char *name)
{
    sp_nvtx_name_handle(domain, NULL, intern(name));
    return domain;
}

static nvtxDomainHandle_t on_DomainCreateA(const char *name)
{
    return NEXT(DomainCreateA) ? name_domain(NEXT(DomainCreateA)(name), name)
                               : (nvtxDomainHandle_t)intern(name);
}

static nvtxDomainHandle_t on_DomainCreateW(const wchar_t *wide)
{
    struct narrow buffer;
    const char *name = narrow(&buffer, wide);
    return NEXT(DomainCreateW) ? name_domain(NEXT(DomainCreateW)(wide), name)
                               : on_DomainCreateA(name);
}

static nvtxStringHandle_t name_string(nvtxDomainHandle_t domain, nvtxStringHandle_t string,
                                      const char *text)
{
    if (string)
        sp_nvtx_name_handle(domain, string, intern(text));
    return string;
}

static nvtxStringHandle_t on_DomainRegisterStringA(nvtxDomainHandle_t domain, const char *text)
{
    return NEXT(DomainRegisterStringA)
               ? name_string(domain, NEXT(DomainRegisterStringA)(domain, text), text)
               : (nvtxStringHandle_t)intern(text);
}

static nvtxStringHandle_t on_DomainRegisterStringW(nvtxDomainHandle_t domain, const wchar_t *wide)
{
    struct narrow buffer;
    const char *text = narrow(&buffer, wide);
    return NEXT(DomainRegisterStringW)
               ? name_string(domain, NEXT(DomainRegisterStringW)(domain, wide), text)
               : on_DomainRegisterStringA(domain, text);
}

/* The conditional makes the compiler check the function against NVTX's own type for it. */
#define HANDLER(module, call)                              \
    {NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##call, \
     (NvtxFunctionPointer)(1 ? on_##call : (nvtx##call##_impl_fntype)0)},

static const struct {
    NvtxCallbackModule module;
    unsigned id;
    NvtxFunctionPointer function;
} handlers[CALL_COUNT] = {CALLS(HANDLER)};

static NvtxFunctionPointer *slot_of(const NvtxExportTableCallbacks *callbacks, size_t call)
{
    NvtxFunctionTable table = NULL;
    unsigned size = 0;
    bool exists = callbacks->GetModuleFunctionTable(handlers[call].module, &table, &size) &&
                  table && handlers[call].id < size;
    return exists ? table[handlers[call].id] : NULL;
}

/* Called once for each copy of NVTX in the process. Returning 0 leaves that copy off. */
SP_EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table)
{
    sp_lifecycle_configure();
    NvtxInitializeInjectionNvtxFunc_t initialise_next =
        (NvtxInitializeInjectionNvtxFunc_t)sp_nvtx_next_tool("InitializeInjectionNvtx2");
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
    if (!sp_config.armed || !callbacks)
        return initialise_next ? initialise_next(get_export_table) : 0;

    /* A slot that the next tool leaves alone holds NVTX's own stub, which would lead back to us. */
    NvtxFunctionPointer stubs[CALL_COUNT];
    for (size_t call = 0; call < CALL_COUNT; call++) {
        const NvtxFunctionPointer *slot = slot_of(callbacks, call);
        stubs[call] = slot ? *slot : NULL;
    }
    bool has_next = initialise_next && initialise_next(get_export_table);
    for (size_t call = 0; call < CALL_COUNT; call++) {
        NvtxFunctionPointer *slot = slot_of(callbacks, call);
        if (slot && has_next && *slot != stubs[call])
            next_handlers[call] = *slot;
        if (slot)
            *slot = handlers[call].function;
    }
    return 1;
}

/* NVTX's extensions, such as the payloads that NCCL uses, are for the next tool alone. */
SP_EXPORT int InitializeInjectionNvtxExtension(void *module);

int InitializeInjectionNvtxExtension(void *module)
{
    int (*initialise_next)(void *) =
        (int (*)(void *))sp_nvtx_next_tool("InitializeInjectionNvtxExtension");
    if (initialise_next)
        return initialise_next(module);
    /* After a failure, nvtxDomainIsEnabled says no, and programs that ask make no ranges. */
    sp_lifecycle_configure();
    return sp_config.armed || sp_nvtx_next_tool("InitializeInjectionNvtx2");
}
