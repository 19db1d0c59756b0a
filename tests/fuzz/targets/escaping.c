/* Input: a string, then an excerpt's limit and a number. */
#include "cli/quote.h"
#include "cli/words.h"
#include "support/fuzz.h"
#include "support/unicode.h"
#include "trace/output.h"

#include <inttypes.h>
#include <limits.h>
#include <yajl/yajl_tree.h>

FUZZ_ALLOW_LEAKS

static const char *repaired(const char *string)
{
    struct sp_text text = {0};
    while (*string) {
        size_t length = fuzz_character_length(string);
        sp_text_bytes(&text, length ? string : "\xef\xbf\xbd", length ? length : 3);
        string += SP_MAX(length, 1);
    }
    return sp_keep(&text);
}

static void check_json(const char *string)
{
    struct sp_text json = {0};
    sp_text_json(&json, string);
    REQUIRE(fuzz_is_utf8(json.data) && !strchr(json.data, '\n'));
    yajl_val value = yajl_tree_parse(json.data, NULL, 0);
    REQUIRE(same(YAJL_GET_STRING(value), repaired(string)));
    yajl_tree_free(value);
    sp_text_free(&json);
}

static void check_excerpt(const char *string, size_t limit)
{
    struct sp_text text = {0};
    sp_text_excerpt(&text, string, limit);
    const char *excerpt = sp_keep(&text);
    REQUIRE(fuzz_is_printable(excerpt, ""));
    /* The last character is kept whole, and dots follow. */
    REQUIRE(strlen(excerpt) <= limit + 6);
    if (fuzz_is_printable(string, ""))
        REQUIRE(strlen(string) <= limit ? same(excerpt, string) : !strncmp(excerpt, string, limit));
}

/* What a shell makes of one word. It fails on anything that a shell would act on. */
static const char *unquoted(const char *word, bool is_fish)
{
    struct sp_text text = {0};
    bool quoted = false;
    REQUIRE(*word);
    for (const char *at = word; *at; at++) {
        if (*at == '\'') {
            quoted = !quoted;
            continue;
        }
        if (*at == '\\' && (!quoted || (is_fish && (at[1] == '\\' || at[1] == '\''))))
            REQUIRE(*++at && *at != '\n');
        else if (!quoted)
            REQUIRE(*at > ' ' && !strchr("|&;<>()$`\"*?[]#~=%!{}^", *at));
        sp_text_bytes(&text, at, 1);
    }
    REQUIRE(!quoted);
    return sp_keep(&text);
}

static void check_file_name(const char *string)
{
    struct sp_text text = {0};
    sp_output_add_name(&text, string);
    const char *name = sp_keep(&text);
    REQUIRE(!strchr(name, '/') && *name != '.' && strlen(name) <= NAME_MAX);
    REQUIRE(*name || !*string);
}

static void check_number(uint64_t number)
{
    struct sp_text text = {0};
    sp_text_grouped(&text, number);
    REQUIRE(same(sp_replaced(sp_keep(&text), ",", ""), sp_format("%" PRIu64, number)));
    sp_text_fixed(&text, number, 3);
    REQUIRE(
        same(sp_keep(&text), sp_format("%" PRIu64 ".%03" PRIu64, number / 1000, number % 1000)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    const char *string = fuzz_string(&input);
    check_json(string);
    check_file_name(string);
    check_excerpt(string, fuzz_number(&input, 1));
    check_excerpt(string, size);
    check_number(fuzz_number(&input, 8));
    REQUIRE(same(unquoted(sp_quote_for_sh(string), false), string));
    REQUIRE(same(unquoted(sp_quote_for_fish(string), true), string));
    REQUIRE(sp_is_utf8(string) == fuzz_is_utf8(string));
    fuzz_free_strings();
    return 0;
}
