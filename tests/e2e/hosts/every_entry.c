/*
 * every_entry ROUTE...: calls each row of the library's table on the mock driver, by each route in
 * turn, and prints a line of JSON per call.
 */
#include "host.h"
#include "mock_driver.h"

#include <errno.h>
#include <inttypes.h>

#define HOST_ERRNO 1234

#define SP_ENTRY(id, symbol, ...) mock_function linked_##id __asm__(symbol);
#include "hooks/driver_entries.def"

static const struct row {
    const char *symbol, *base;
    int since;
    bool per_thread;
    const char *parameters;
    mock_function *linked;
} rows[] = {
#define SP_ENTRY(id, symbol, base, since, per_thread, type, parameters, ...) \
    {symbol, base, since, per_thread, #parameters, linked_##id},
#include "hooks/driver_entries.def"
};

static void *by_first(first_resolver *resolve, const char *base, int version, uint64_t flags)
{
    void *function = NULL;
    REQUIRE(resolve(base, &function, version, flags) == 0);
    return function;
}

static void *by_second(second_resolver *resolve, const char *base, int version, uint64_t flags)
{
    void *function = NULL;
    int status = -1;
    REQUIRE(resolve(base, &function, version, flags, &status) == 0 && status == 0);
    return function;
}

static void *find(const char *route, const struct row *row, void *driver)
{
    if (same(route, "linked"))
        return (void *)row->linked;
    if (same(route, "dlsym") || same(route, "default"))
        return dlsym(same(route, "dlsym") ? driver : RTLD_DEFAULT, row->symbol);

    uint64_t flags = row->per_thread ? MOCK_PER_THREAD : 0;
    mock_state()->hides_exports = same(route, "unexported");
    if (same(route, "linked-v1"))
        return by_first(cuGetProcAddress, row->base, row->since, flags);
    if (same(route, "linked-v2"))
        return by_second(cuGetProcAddress_v2, row->base, row->since, flags);
    if (same(route, "v1"))
        return by_first(dlsym(driver, "cuGetProcAddress"), row->base, row->since, flags);

    second_resolver *resolve = dlsym(driver, "cuGetProcAddress_v2");
    if (same(route, "v1-through-v2"))
        return by_first(by_second(resolve, "cuGetProcAddress", 11030, 0), row->base, row->since,
                        flags);
    if (same(route, "v2-through-v2") || same(route, "unexported"))
        resolve = by_second(resolve, "cuGetProcAddress", 12000, 0);
    else
        REQUIRE(same(route, "v2") || same(route, "future"));
    return by_second(resolve, row->base, same(route, "future") ? MOCK_FUTURE : row->since, flags);
}

static void print_words(const char *key, const uint64_t *words)
{
    printf(",\"%s\":[", key);
    for (int i = 0; i < MOCK_WORDS; i++)
        printf("%" PRIu64 "%c", words[i], i + 1 < MOCK_WORDS ? ',' : ']');
}

static void call(const struct row *row, mock_function *function, int result)
{
    /* Each word is a valid pointer to zeros, and differs from the others even in its low byte. */
    static uint64_t zeros[MOCK_WORDS][65];
    uint64_t w[MOCK_WORDS];
    for (int i = 0; i < MOCK_WORDS; i++)
        w[i] = (uintptr_t)zeros[i];

    struct mock *mock = mock_state();
    *mock = (struct mock){.result = result, .reached = ""};
    errno = HOST_ERRNO;
    int returned = function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10]);
    bool errno_kept = errno == MOCK_ERRNO && mock->errno_on_entry == HOST_ERRNO;

    printf("{\"symbol\":\"%s\",\"parameters\":\"%s\",\"owner\":\"%s\",\"reached\":\"%s\"",
           row->symbol, row->parameters, owner_of((void *)function), mock->reached);
    printf(",\"calls\":%u,\"result_kept\":%d,\"errno_kept\":%d", mock->calls, returned == result,
           errno_kept);
    print_words("sent", w);
    print_words("received", mock->words);
    puts("}");
}

int main(int count, char **routes)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
        for (int i = 1; i < count; i++) {
            errno = HOST_ERRNO;
            mock_function *function = find(routes[i], row, driver);
            REQUIRE(function && errno == HOST_ERRNO);
            /* The first call finds its target; the others can take the idle path. */
            call(row, function, 0);
            call(row, function, 0);
            call(row, function, 719);
        }
    }
    return 0;
}
