/* Input: a pattern and a text. */
#include "base/glob.h"
#include "settings/processes.h"
#include "support/fuzz.h"

/* The textbook table: row[n] is whether the pattern so far takes the first n bytes. */
static bool reference(const char *pattern, const char *text)
{
    size_t length = strlen(text);
    bool *row = calloc(length + 1, sizeof *row);
    REQUIRE(row);
    row[0] = true;
    for (; *pattern; pattern++) {
        for (size_t n = 1; *pattern == '*' && n <= length; n++)
            row[n] = row[n] || row[n - 1];
        for (size_t n = length + 1; *pattern != '*' && n-- > 0;)
            row[n] = n > 0 && row[n - 1] && (*pattern == '?' || *pattern == text[n - 1]);
    }
    bool matches = row[length];
    free(row);
    return matches;
}

static void check_calls(char *globs, const char *call)
{
    bool included = sp_calls_include(globs, call);
    const char *dot = strrchr(call, '.');
    bool expected = false;
    for (char *glob; (glob = strsep(&globs, ","));) {
        glob += strspn(glob, " ");
        glob[strcspn(glob, " ")] = '\0';
        expected |= *glob && (reference(glob, call) || (dot && reference(glob, dot + 1)));
    }
    REQUIRE(included == expected);
}

/* As WORKERS sees a name: in lower case, and without what only parts words. */
static char *plain_copy(const char *text)
{
    char *copy = calloc(strlen(text) + 1, 1);
    REQUIRE(copy);
    for (char *to = copy; *text; text++) {
        if (!strchr("_- \t\"'", *text))
            *to++ = (char)(*text >= 'A' && *text <= 'Z' ? *text | 0x20 : *text);
    }
    return copy;
}

static void check_workers(const char *globs, const char *name)
{
    char *plain_globs = plain_copy(globs);
    char *plain_name = plain_copy(name);
    bool expected = false;
    for (char *rest = plain_globs, *glob; (glob = strsep(&rest, ","));)
        expected |= *plain_name && reference(glob, plain_name);
    REQUIRE(sp_workers_include(globs, name, SP_WORKER_TITLE) == expected);
    REQUIRE(expected || !sp_workers_include(globs, name, SP_WORKER_ACTOR_NAME));
    free(plain_globs);
    free(plain_name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    char *pattern = fuzz_string(&input);
    const char *text = fuzz_string(&input);
    REQUIRE(sp_glob_match(pattern, text) == reference(pattern, text));
    check_workers(pattern, text);
    check_calls(pattern, text);
    fuzz_free_strings();
    return 0;
}
