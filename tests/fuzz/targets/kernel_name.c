/* Input: a kernel's name and a glob. The demangler is libstdc++'s, and is left out. */
#include "base/kernel_name.h"
#include "base/glob.h"
#include "settings/marker.h"
#include "steps/auto/names.h"
#include "steps/kernel_traits.h"
#include "support/fuzz.h"
#include "support/unicode.h"

static bool is_subsequence(const char *part, const char *whole)
{
    for (; *whole; whole++)
        part += *part == *whole;
    return *part == '\0';
}

static void check_function_name(const char *name)
{
    struct sp_text text = {0};
    sp_text_add(&text, "#");
    sp_text_function_name(&text, name);
    const char *function = text.data + 1;
    REQUIRE(text.data[0] == '#' && strlen(text.data) == text.length);
    REQUIRE(is_subsequence(function, name) && (*function || !*name));
    REQUIRE(strpbrk(name, "<([") || same(function, name));
    /* What a report shows can be given to `kernel:`. */
    REQUIRE(sp_kernel_name_matches(function, name));
    sp_text_free(&text);
}

static void check_suggested_marker(const char *name)
{
    struct sp_text text = {0};
    if (*name && sp_names_add_marker(&text, sp_kernel_id(name))) {
        REQUIRE(fuzz_is_printable(text.data, ""));
        bool is_quoted = text.data[0] == '\'';
        text.data[text.length - is_quoted] = '\0';
        struct sp_marker_list list = {0};
        REQUIRE(!sp_parse_markers(text.data + is_quoted, &list));
        REQUIRE(sp_marker_match(&list, SP_MARKER_KERNEL, name, sp_kernel_name_matches));
        sp_marker_list_free(&list);
    }
    sp_text_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    const char *name = fuzz_string(&input);
    const char *glob = fuzz_string(&input);
    check_function_name(name);
    REQUIRE(sp_kernel_name_matches(glob, name) || !sp_glob_match(glob, name));
    REQUIRE(!(sp_kernel_traits(name) & SP_TRAIT_MARKED));
    check_suggested_marker(name);
    fuzz_free_strings();
    return 0;
}
