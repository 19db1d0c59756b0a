#ifndef FUZZ_JSON_H
#define FUZZ_JSON_H

#include <stdbool.h>
#include <stddef.h>

/* Whether those bytes, followed by `rest`, are one whole JSON value. */
bool fuzz_is_json(const char *bytes, size_t count, const char *rest);

#endif
