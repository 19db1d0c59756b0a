/*
 * A driver made from the library's own table. On both supported ABIs every argument is one word, so
 * its functions take words, and a wrapper that swaps or drops one cannot be matched by the mock.
 */
#ifndef HOSTS_MOCK_DRIVER_H
#define HOSTS_MOCK_DRIVER_H

#include <stdbool.h>
#include <stdint.h>

#define MOCK_WORDS 11
#define MOCK_PARAMETERS                                                                 \
    uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g, \
        uint64_t h, uint64_t i, uint64_t j, uint64_t k
#define MOCK_ARGUMENTS a, b, c, d, e, f, g, h, i, j, k
#define MOCK_ERRNO 4321
#define MOCK_PER_THREAD 2
/* From this version on, the resolvers answer with functions that no table knows. */
#define MOCK_FUTURE 14000

typedef int mock_function(MOCK_PARAMETERS);
typedef int first_resolver(const char *base, void **function, int version, uint64_t flags);
typedef int second_resolver(const char *base, void **function, int version, uint64_t flags,
                            int *status);

struct mock {
    int result;
    bool hides_exports; /* the resolvers give other addresses than dlsym does */

    unsigned calls;     /* of the table's functions */
    unsigned questions; /* calls of those that the library itself may use */
    const char *reached;
    uint64_t words[MOCK_WORDS];
    int errno_on_entry;
};

struct mock *mock_state(void);
first_resolver cuGetProcAddress;
second_resolver cuGetProcAddress_v2;

#endif
