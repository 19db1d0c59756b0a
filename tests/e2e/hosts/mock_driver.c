#include "mock_driver.h"

#include "host.h"

#include <errno.h>

static struct mock mock;

struct mock *mock_state(void)
{
    return &mock;
}

static int arrive(const char *symbol, const uint64_t *words)
{
    mock.calls++;
    mock.reached = symbol;
    memcpy(mock.words, words, sizeof mock.words);
    mock.errno_on_entry = errno;
    errno = MOCK_ERRNO;
    return mock.result;
}

#define BODY(symbol)                                         \
    {                                                        \
        return arrive(symbol, (uint64_t[]){MOCK_ARGUMENTS}); \
    }
#define SP_ENTRY(id, symbol, ...)                                                           \
    mock_function exported_##id __asm__(symbol);                                            \
    int exported_##id(MOCK_PARAMETERS) BODY(symbol) static int hidden_##id(MOCK_PARAMETERS) \
        BODY(symbol)
#include "hooks/driver_entries.def"

static int from_the_future(MOCK_PARAMETERS)
{
    return arrive("future", (uint64_t[]){MOCK_ARGUMENTS});
}

static int hidden_first(const char *base, void **function, int version, uint64_t flags)
{
    return cuGetProcAddress(base, function, version, flags);
}

static int hidden_second(const char *base, void **function, int version, uint64_t flags,
                         int *status)
{
    return cuGetProcAddress_v2(base, function, version, flags, status);
}

/* Of the rows that suit a request, the last is the best. */
static const struct row {
    const char *base;
    int since;
    bool per_thread;
    void *exported, *hidden;
} rows[] = {
    {"cuGetProcAddress", 11030, false, (void *)cuGetProcAddress, (void *)hidden_first},
    {"cuGetProcAddress", 12000, false, (void *)cuGetProcAddress_v2, (void *)hidden_second},
#define SP_ENTRY(id, symbol, base, since, per_thread, ...) \
    {base, since, per_thread, (void *)exported_##id, (void *)hidden_##id},
#include "hooks/driver_entries.def"
};

int cuGetProcAddress_v2(const char *base, void **function, int version, uint64_t flags, int *status)
{
    *function = NULL;
    for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
        if (same(row->base, base) && row->since <= version &&
            (!row->per_thread || flags == MOCK_PER_THREAD))
            *function = mock.hides_exports ? row->hidden : row->exported;
    }
    if (version >= MOCK_FUTURE)
        *function = (void *)from_the_future;
    *status = *function == NULL;
    return 0;
}

int cuGetProcAddress(const char *base, void **function, int version, uint64_t flags)
{
    int status;
    cuGetProcAddress_v2(base, function, version, flags, &status);
    return *function ? 0 : 500;
}

#define REFUSE(name)      \
    int name(void)        \
    {                     \
        mock.questions++; \
        errno = EIO;      \
        return 1;         \
    }
REFUSE(cuCtxGetCurrent)
REFUSE(cuFuncGetName)
REFUSE(cuKernelGetName)
REFUSE(cuStreamIsCapturing)
