#include "support/fuzz.h"

#include "base/vec.h"

#include <stdio.h>

static SP_VEC(void *) owned;

void fuzz_fail(const char *property, const char *file, int line)
{
    (void)fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, property);
    abort();
}

static void *own(void *allocation)
{
    REQUIRE(allocation && SP_VEC_PUSH(&owned, allocation));
    return allocation;
}

static void skip(struct fuzz_input *input, size_t count)
{
    count = count < input->size ? count : input->size;
    input->data += count;
    input->size -= count;
}

char *fuzz_string(struct fuzz_input *input)
{
    size_t length = strnlen((const char *)input->data, input->size);
    char *string = memcpy(own(calloc(length + 1, 1)), input->data, length);
    skip(input, length + 1);
    return string;
}

uint64_t fuzz_number(struct fuzz_input *input, size_t bytes)
{
    uint64_t number = 0;
    for (size_t i = 0; i < bytes && i < input->size; i++)
        number |= (uint64_t)input->data[i] << 8 * i;
    skip(input, bytes);
    return number;
}

char **fuzz_environment(struct fuzz_input *input, const char *prefix)
{
    char **entries = own(calloc(input->size + 1, sizeof *entries));
    for (char **next = entries, *entry; *(entry = fuzz_string(input)); next++) {
        bool is_bare = *entry == '!';
        REQUIRE(asprintf(next, "%s%s", is_bare ? "" : prefix, entry + is_bare) >= 0);
        own(*next);
    }
    return entries;
}

void fuzz_free_strings(void)
{
    SP_VEC_EACH (allocation, &owned)
        free(*allocation);
    owned.count = 0;
}
