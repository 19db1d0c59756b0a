/*
 * Linked into a copy of the library with --wrap, so that it sees the library's calls and zlib's,
 * and never the host's or the simulator's. Addresses are hexadecimal offsets into the library.
 *
 *   SWEEP_LOG     a file for lines of `function kind address...`: every call, or with a fault,
 *                 those that it strikes
 *   SWEEP_FAULT   `function kind nth error short lasting`: the nth such call from the site fails
 *                 with `error`, or if `short` is 1 moves half its bytes. From then on, so does each
 *                 call whose kind is in `lasting`, as in `,memory,thread,` or `,itself,`
 *   SWEEP_SITE    `from-to ...`: the site's return addresses, innermost first
 *   SWEEP_HIDDEN  `from-to ...`: frames to leave out of that comparison
 */
#include "base/compiler.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>
#include <unwind.h>

#define MOST_FRAMES 32
#define MOST_SPANS 128

extern SP_HIDDEN const char __ehdr_start[], __etext[];

struct spans {
    size_t count;
    struct {
        uintptr_t from, to;
    } items[MOST_SPANS];
};

struct stack {
    size_t count;
    uintptr_t frames[MOST_FRAMES];
};

static char log_path[4096];
static struct {
    char *function, *kind, *lasting;
    long nth;
    int error;
    bool is_short;
    struct spans site, hidden;
} fault;
static _Atomic long matches;
static atomic_bool has_struck;

static void read_spans(struct spans *spans, const char *variable)
{
    for (char *at = getenv(variable); at && *at; spans->count++) {
        if (spans->count == MOST_SPANS)
            abort();
        spans->items[spans->count].from = strtoul(at, &at, 16);
        spans->items[spans->count].to = strtoul(at + 1, &at, 16);
    }
}

/* Copied, since a process title may be written over the environment. */
static void read_orders(void)
{
    static char orders[256];
    const char *path = getenv("SWEEP_LOG");
    const char *given = getenv("SWEEP_FAULT");
    (void)snprintf(log_path, sizeof log_path, "%s", path ? path : "");
    if (!given)
        return;
    (void)snprintf(orders, sizeof orders, "%s", given);
    char *at = orders;
    fault.function = strsep(&at, " ");
    fault.kind = strsep(&at, " ");
    if (!at)
        abort();
    fault.nth = strtol(at, &at, 10);
    fault.error = (int)strtol(at, &at, 10);
    fault.is_short = strtol(at, &fault.lasting, 10) != 0;
    read_spans(&fault.site, "SWEEP_SITE");
    read_spans(&fault.hidden, "SWEEP_HIDDEN");
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
    struct stack *stack = argument;
    uintptr_t offset = _Unwind_GetIP(context) - 1 - (uintptr_t)__ehdr_start;
    if (offset >= (uintptr_t)__etext - (uintptr_t)__ehdr_start || stack->count == MOST_FRAMES)
        return _URC_END_OF_STACK;
    stack->frames[stack->count++] = offset;
    return _URC_NO_REASON;
}

static bool covers(const struct spans *spans, size_t index, uintptr_t address)
{
    return spans->items[index].from <= address && address < spans->items[index].to;
}

static bool is_hidden(uintptr_t address)
{
    for (size_t i = 0; i < fault.hidden.count; i++) {
        if (covers(&fault.hidden, i, address))
            return true;
    }
    return false;
}

static bool is_at_site(const struct stack *stack)
{
    size_t matched = 0;
    for (size_t i = 0; i < stack->count && matched < fault.site.count; i++) {
        if (!is_hidden(stack->frames[i]) && !covers(&fault.site, matched++, stack->frames[i]))
            return false;
    }
    return matched == fault.site.count;
}

/* By system calls, because libc's functions would lead back here. */
static void log_call(const char *function, const char *kind, const struct stack *stack)
{
    char line[128 + MOST_FRAMES * 17];
    size_t length = (size_t)snprintf(line, 128, "%.60s %s", function, kind);
    for (size_t i = 0; i < stack->count; i++)
        length += (size_t)snprintf(line + length, 18, " %lx", (unsigned long)stack->frames[i]);
    line[length++] = '\n';
    long log = syscall(SYS_openat, AT_FDCWD, log_path, O_WRONLY | O_APPEND | O_CREAT, 0666);
    syscall(SYS_write, log, line, length);
    syscall(SYS_close, log);
}

static bool lasts_for(const char *name)
{
    char word[64];
    (void)snprintf(word, sizeof word, ",%s,", name);
    return strstr(fault.lasting, word) != NULL;
}

enum verdict {
    PASS,
    FAIL,
    SHORTEN
};

static enum verdict decide(const char *function, const char *kind)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_orders);
    bool is_chosen =
        !fault.function || (strcmp(function, fault.function) == 0 && strcmp(kind, fault.kind) == 0);
    bool lasts = has_struck;
    if (lasts ? !lasts_for(kind) && !(is_chosen && lasts_for("itself")) : !is_chosen)
        return PASS;
    struct stack stack = {0};
    _Unwind_Backtrace(add_frame, &stack);
    if (fault.function && !lasts && (!is_at_site(&stack) || ++matches != fault.nth))
        return PASS;
    log_call(function, kind, &stack);
    if (!fault.function)
        return PASS;
    has_struck = true;
    return fault.is_short && !lasts ? SHORTEN : FAIL;
}

static enum verdict judge(const char *function, const char *kind)
{
    int saved_errno = errno;
    enum verdict verdict = decide(function, kind);
    errno = verdict == FAIL ? fault.error : saved_errno;
    return verdict;
}

#define FAILS(function, kind) (judge(#function, #kind) == FAIL)

#define WRAPPER(type, function, parameters) \
    type __real_##function parameters;      \
    type __wrap_##function parameters;      \
    type __wrap_##function parameters

#define CALL(kind, type, function, parameters, arguments, failure)            \
    WRAPPER(type, function, parameters)                                       \
    {                                                                         \
        return FAILS(function, kind) ? failure : __real_##function arguments; \
    }
#include "calls.def"

WRAPPER(int, asprintf, (char **text, const char *format, ...))
{
    if (FAILS(asprintf, memory))
        return -1;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(text, format, arguments);
    va_end(arguments);
    return length;
}

/*
 * A failure has to leave its text for dlerror(). Asking for the program itself cannot fail, and
 * another NVTX tool is loaded for the host, which without us would make that call itself.
 */
WRAPPER(void *, dlopen, (const char *path, int flags))
{
    const char *tool = getenv("STEPPROF_NEXT_NVTX");
    bool is_for_host = path && tool && !(flags & RTLD_NOLOAD) && strcmp(path, tool) == 0;
    bool fails = path && !is_for_host && FAILS(dlopen, library);
    return __real_dlopen(fails ? "/dev/null/injected" : path, fails ? RTLD_LAZY : flags);
}

WRAPPER(int, openat, (int folder, const char *path, int flags, mode_t mode))
{
    bool fails = flags & O_CREAT ? FAILS(openat, create) : FAILS(openat, open);
    return fails ? -1 : __real_openat(folder, path, flags, mode);
}

WRAPPER(int, open, (const char *path, int flags, mode_t mode))
{
    bool fails = flags & O_CREAT ? FAILS(open, create) : FAILS(open, open);
    return fails ? -1 : __real_open(path, flags, mode);
}

/* Reading and setting flags cannot fail on a descriptor that is open. */
WRAPPER(int, fcntl, (int descriptor, int command, long argument))
{
    bool duplicates = command == F_DUPFD || command == F_DUPFD_CLOEXEC;
    bool locks = command == F_OFD_SETLK || command == F_OFD_GETLK;
    bool fails = (duplicates && FAILS(fcntl, open)) || (locks && FAILS(fcntl, file));
    return fails ? -1 : __real_fcntl(descriptor, command, argument);
}

/* Linux frees the descriptor even when it reports an error. */
WRAPPER(int, close, (int descriptor))
{
    int result = __real_close(descriptor);
    return FAILS(close, close) ? -1 : result;
}

WRAPPER(ssize_t, write, (int descriptor, const void *bytes, size_t count))
{
    enum verdict verdict = judge("write", descriptor == STDERR_FILENO ? "stderr" : "write");
    size_t moved = verdict == SHORTEN ? (count + 1) / 2 : count;
    return verdict == FAIL ? -1 : __real_write(descriptor, bytes, moved);
}

WRAPPER(ssize_t, read, (int descriptor, void *bytes, size_t count))
{
    enum verdict verdict = judge("read", "read");
    return verdict == FAIL ? -1 : __real_read(descriptor, bytes, verdict == SHORTEN ? 1 : count);
}

/*
 * Functions that the library finds by name get a stand-in. Each takes at most six integers or
 * pointers, so one type serves them all.
 */
typedef intptr_t (*found_function)(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t);

/* clang-format off */
#define EIGHT_SLOTS(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SLOTS(X) EIGHT_SLOTS(X, 00) EIGHT_SLOTS(X, 01) EIGHT_SLOTS(X, 02) EIGHT_SLOTS(X, 03) \
    EIGHT_SLOTS(X, 04) EIGHT_SLOTS(X, 05)
/* clang-format on */

static struct found {
    found_function function;
    const char *name, *kind;
    intptr_t failure;
} found[060];

#define STAND_IN(slot)                                                                          \
    static intptr_t stand_in_##slot(intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, \
                                    intptr_t f)                                                 \
    {                                                                                           \
        const struct found *real = &found[slot];                                                \
        bool fails = judge(real->name, real->kind) == FAIL;                                     \
        return fails ? real->failure : real->function(a, b, c, d, e, f);                        \
    }
SLOTS(STAND_IN)

static void *stand_in_for(struct found real)
{
#define ADDRESS(slot) stand_in_##slot,
    static const found_function stand_ins[] = {SLOTS(ADDRESS)};
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    size_t slot = 0;
    while (found[slot].function && found[slot].function != real.function) {
        if (++slot == SP_COUNT(found))
            abort();
    }
    if (!found[slot].function)
        found[slot] = real;
    pthread_mutex_unlock(&lock);
    return (void *)stand_ins[slot];
}

static char *(*_Atomic demangler)(const char *, char *, size_t *, int *);

static char *demangle(const char *name, char *buffer, size_t *size, int *status)
{
    if (!FAILS(__cxa_demangle, memory))
        return demangler(name, buffer, size, status);
    *status = -1;
    return NULL;
}

/* Set while the library finds what it will call itself. Its other lookups are for the host. */
static SP_TLS int binding;

WRAPPER(void, sp_driver_prepare, (void))
{
    binding++;
    __real_sp_driver_prepare();
    binding--;
}

WRAPPER(const char *, sp_cupti_load, (const char *chosen))
{
    binding++;
    const char *failure = __real_sp_cupti_load(chosen);
    binding--;
    return failure;
}

WRAPPER(void *, sp_loader_symbol, (void *handle, const char *name))
{
    void *symbol = __real_sp_loader_symbol(handle, name);
    if (symbol && strcmp(name, "__cxa_demangle") == 0) {
        demangler = symbol;
        return (void *)demangle;
    }
    if (symbol && strcmp(name, "setenv") == 0)
        return stand_in_for((struct found){symbol, name, "memory", -1});
    if (!symbol || !binding || strncmp(name, "cu", 2) != 0)
        return symbol;
    const char *kind = strncmp(name, "cupti", 5) == 0 ? "cupti" : "driver";
    return FAILS(dlsym, symbol) ? NULL
                                : stand_in_for((struct found){symbol, name, kind, fault.error});
}
