/* Input: a word's prefix, and then the content of every file in /proc. */
#include "base/proc.h"
#include "support/files.h"
#include "support/fuzz.h"

#include <unistd.h>

static const char *reference_word(const struct sp_text *words, const char *prefix)
{
    for (size_t at = 0; at < words->length; at++) {
        bool starts_word = at == 0 || words->data[at - 1] == '\0';
        if (starts_word && strncmp(words->data + at, prefix, strlen(prefix)) == 0)
            return words->data + at + strlen(prefix);
    }
    return NULL;
}

static void check_any_content(struct fuzz_input content, const char *prefix)
{
    fuzz_file("/proc/*", content.data, content.size);
    struct sp_text text = {0};
    sp_proc_read(&text, 0, "environ");
    REQUIRE(text.length == content.size);
    REQUIRE(memcmp(sp_text_string(&text), content.data, content.size) == 0);
    REQUIRE(sp_proc_word(&text, prefix) == reference_word(&text, prefix));

    const char *string = sp_text_string(&text);
    REQUIRE(sp_proc_origin(1, &(pid_t){0}, &(uint64_t){0}) ==
            (strchr(string, ')') && strstr(string, "\nbtime ")));
    sp_text_free(&text);
    fuzz_remove_files();
}

/* A process chooses its own name, and the kernel does not escape it. */
static void check_any_name(const char *name)
{
    static const char system[] = "cpu  1 2 3\nbtime 1700000000\nprocesses 9\n";
    struct sp_text stat = {0};
    sp_text_format(&stat, "77 (%s) S 42 77 77 0 -1 4 1 0 0 0 3 2 0 0 20 0 1 0 %ld 9 8\n", name,
                   123 * sysconf(_SC_CLK_TCK));
    fuzz_file("/proc/77/stat", stat.data, stat.length);
    fuzz_file("/proc/stat", system, strlen(system));
    pid_t parent = 0;
    uint64_t started = 0;
    REQUIRE(sp_proc_origin(77, &parent, &started) && parent == 42 && started == 1700000123);
    sp_text_free(&stat);
    fuzz_remove_files();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    const char *prefix = fuzz_string(&input);
    check_any_content(input, prefix);
    check_any_name(fuzz_string(&input));
    fuzz_free_strings();
    return 0;
}
