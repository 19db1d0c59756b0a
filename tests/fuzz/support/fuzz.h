/* What every target uses: its entry point, its assertions, and its input cut into strings. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void fuzz_fail(const char *property, const char *file, int line);
#define REQUIRE(property) ((property) ? (void)0 : fuzz_fail(#property, __FILE__, __LINE__))

/* For a target of the command's code, which frees nothing. */
#define FUZZ_ALLOW_LEAKS            \
    int __lsan_is_turned_off(void); \
    int __lsan_is_turned_off(void)  \
    {                               \
        return 1;                   \
    }

struct fuzz_input {
    const uint8_t *data;
    size_t size;
};

/* Up to the next NUL, in an allocation of just that size. It lasts until fuzz_free_strings(). */
char *fuzz_string(struct fuzz_input *input);
/* Zeros once the input is used up. */
uint64_t fuzz_number(struct fuzz_input *input, size_t bytes);
/* Strings up to the next empty one, each after `prefix` unless it starts with "!"; then NULL. */
char **fuzz_environment(struct fuzz_input *input, const char *prefix);
void fuzz_free_strings(void);

static inline bool same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

#endif
