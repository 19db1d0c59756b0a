/* Just enough JSON to read a ledger or a trace, on a machine that has nothing else to do it. */
#ifndef JSON_H
#define JSON_H

#include <stdbool.h>

struct json {
    const char *key;    /* set in an object's members */
    const char *string; /* set in a string; escapes are left as written */
    double number;      /* 1 for true, 0 for false, NaN in what is not a number */
    struct json *first; /* an array's or object's children */
    struct json *next;
};

/* Both cut up `text` and point into it. They return NULL if it is malformed. */
struct json *json_parse(char *text);
/* An array of the lines. A last line that has no newline yet is left out. */
struct json *json_parse_lines(char *text);
void json_free(struct json *value);

/* Each accepts NULL, and treats a missing member as NULL, NaN or "". */
const struct json *json_first(const struct json *parent);
const struct json *json_member(const struct json *object, const char *key);
double json_number(const struct json *object, const char *key);
const char *json_string(const struct json *object, const char *key);
bool json_string_is(const struct json *object, const char *key, const char *expected);

#endif
