/* Input: a form of secret, a limit, the middle of the secret, and the arguments before it. */
#include "trace/secrets.h"
#include "support/fuzz.h"
#include "support/unicode.h"

#include <stdio.h>

#define CANARY "zq9canary"
#define SPACES " \t\r\n"
#define NO_LIMIT 100000
#define MOST_ARGUMENTS 16

static const struct form {
    const char *flag; /* an argument of its own, or NULL */
    const char *before, *after;
    const char *cannot_hold; /* what would end the secret, by the rules of its surroundings */
} forms[] = {
    {"--password", "", "", ""},
    {NULL, "--api-key=", "", ""},
    {NULL, "HF_TOKEN=", "", SPACES},
    {NULL, "+logger.wandb.api_key=", "", SPACES},
    {"--user", "cn=name:", "", ""},
    {NULL, "postgres://name:", "@host/db", SPACES "\"'/"},
    {NULL, "https://host/file?a=1&sig=", "&b=2", SPACES "\"'&"},
    {NULL, "{\"lr\": 1, \"clientSecret\": \"", "\"}", "\"\\"},
    {"-c", "cd /x && run --token '", "' --lr 1", "'"},
    {"-H", "Authorization: Bearer ", "", SPACES},
};

static char *recorded(char *const *arguments, int count, size_t limit)
{
    struct sp_text text = {0};
    sp_text_add(&text, "#");
    sp_secrets_add_command(&text, count, arguments, limit);
    REQUIRE(fuzz_is_printable(text.data, "") && text.length <= limit + 10);
    return text.data;
}

/* Without a mask, the record is the command itself. */
static void check_nothing_else_changes(char *const *arguments, int count)
{
    struct sp_text plain = {0};
    sp_text_add(&plain, "#");
    for (int i = 0; i < count; i++) {
        sp_text_add(&plain, i > 0 ? " " : "");
        sp_text_excerpt(&plain, arguments[i], NO_LIMIT);
    }
    char *record = recorded(arguments, count, NO_LIMIT);
    REQUIRE(strstr(record, SP_MASK) || same(record, plain.data));
    free(record);
    sp_text_free(&plain);
}

static void check_secret_is_gone(char **arguments, int count, const struct form *form, char *middle,
                                 size_t limit)
{
    middle[strcspn(middle, form->cannot_hold)] = '\0';
    if (form->flag)
        arguments[count++] = (char *)form->flag;
    REQUIRE(asprintf(&arguments[count], "%s" CANARY "%s" CANARY "%s", form->before, middle,
                     form->after) > 0);
    for (size_t i = 0; i < 2; i++) {
        char *record = recorded(arguments, count + 1, i ? limit : NO_LIMIT);
        REQUIRE(!strstr(record, "zq9"));
        free(record);
    }
    free(arguments[count]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    const struct form *form = &forms[fuzz_number(&input, 1) % SP_COUNT(forms)];
    size_t limit = 1 + fuzz_number(&input, 1);
    char *middle = fuzz_string(&input);
    char *arguments[MOST_ARGUMENTS + 2];
    int count = 0;
    while (input.size > 0 && count < MOST_ARGUMENTS)
        arguments[count++] = fuzz_string(&input);

    check_nothing_else_changes(arguments, count);
    if (!memmem(data, size, "zq9", 3))
        check_secret_is_gone(arguments, count, form, middle, limit);
    fuzz_free_strings();
    return 0;
}
