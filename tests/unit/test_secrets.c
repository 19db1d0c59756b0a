#include "trace/secrets.h"
#include "unit.h"

#include <stdlib.h>

#define LIMIT 4096
#define MOST_ARGUMENTS 16
/* In two parts, so that no scanner takes this file for a leak. */
#define RANDOM "Ab3dEf6hIj9lMn2pQr5tUv8xYz1bCd4fGh"

/* A tab parts the arguments. */
static const struct {
    const char *given, *recorded;
} masked[] = {
    {"train.py\t--token=abc", "train.py --token=***"},
    {"--api-key\tabc\t--lr\t3", "--api-key *** --lr 3"},
    {"--password\t-x y", "--password ***"},
    {"--password=two words", "--password=***"},
    {"env\tHF_TOKEN=abc\tpython", "env HF_TOKEN=*** python"},
    {"PGPASSWORD=two words", "PGPASSWORD=***"},
    {"OPENAI_API_KEY_2=abc", "OPENAI_API_KEY_2=***"},
    {"wandb.api_key=abc\t++data.token=abc", "wandb.api_key=*** ++data.token=***"},
    {"--hubToken\tabc\t--wandb_key\tabc", "--hubToken *** --wandb_key ***"},
    {"--redis-password=abc\t--db-pass\tabc", "--redis-password=*** --db-pass ***"},
    {"set\taws_secret_access_key\tabc", "set aws_secret_access_key ***"},
    {"--export=ALL,HF_TOKEN=abc", "--export=ALL,HF_TOKEN=***"},
    {"--db=postgres://me:abc@db:5432/x", "--db=postgres://me:***@db:5432/x"},
    {"redis://:a@b@cache/0", "redis://:***@cache/0"},
    {"s3://id:a/b@bucket/x", "s3://id:***@bucket/x"},
    {"https://" RANDOM "@example.org/x.git", "https://***@example.org/x.git"},
    {"https://x/y?a=1&X-Amz-Signature=abc&b=2", "https://x/y?a=1&X-Amz-Signature=***&b=2"},
    {"https://x/y?sv=1&sig=a%2Bc", "https://x/y?sv=1&sig=***"},
    {"login\thf_" RANDOM, "login ***"},
    {"--x=sk-proj-" RANDOM ",4", "--x=***,4"},
    {"AKIA"
     "ABCDEFGH12345678",
     "***"},
    {"eyJ" RANDOM "." RANDOM, "***"},
    {"sh\t-c\tHF_TOKEN=abc python a.py --key abc -n 2",
     "sh -c HF_TOKEN=*** python a.py --key *** -n 2"},
    {"export A_SECRET='a b'; run --token \"a \\\" b\" x",
     "export A_SECRET='***'; run --token \"***\" x"},
    {"run --password a\\ b x", "run --password *** x"},
    {"run 'DB_PASSWORD=a b' x", "run 'DB_PASSWORD=***' x"},
    {"{\"env\": {\"WANDB_API_KEY\": \"a\\\"b\", \"N\": 1}}",
     "{\"env\": {\"WANDB_API_KEY\": \"***\", \"N\": 1}}"},
    {"{\"password\":123,\"n\":1}", "{\"password\":***,\"n\":1}"},
    {"{'api_keys': ['a', 'b'], 'n': 1}", "{'api_keys': ***, 'n': 1}"},
    {"x \"{\\\"token\\\":\\\"abc\\\",\\\"n\\\":1}\"",
     "x \"{\\\"token\\\":\\\"***\\\",\\\"n\\\":1}\""},
    {"[\"--token\", \"abc\", \"x\"]", "[\"--token\", \"***\", \"x\"]"},
    {"-H\tAuthorization: Bearer abc", "-H Authorization: Bearer ***"},
    {"curl -H 'X-Any: Bearer abc' x", "curl -H 'X-Any: Bearer ***' x"},
    {"-u\tme:abc\tcurl --user me:abc x", "-u me:*** curl --user me:*** x"},
    {"--cert\t-----BEGIN PRIVATE KEY-----\nabc", "--cert ***"},
    {"login(token=\"abc\")", "login(token=\"***\")"},
};

static const char *const kept[] = {
    "--max-tokens\t512\t--tokenizer\tgpt2\t--max_new_tokens=20\ttokens=3",
    "--eos-token\t</s>\t--pad_token=x\t--eos_token_id\t2\t--flops-per-token\t6",
    "data.prompt_key=question\t--input-key\ttext\t--num_key_value_heads\t8",
    "--token-file\t/run/token\t--password-file=/x\t--ssl-keyfile\tk.pem",
    "--use-auth-token\t--lr\t3\t--bypass\t1\t--monkey=1\t--compat\tx",
    "--token\t--verbose",
    "python\t-u\ttrain.py\t--user\t1000:1000",
    "hf_model_for_the_second_stage\ttask-sk-learn\thf_home=/x",
    "https://example.org:8080/a@b?n=1\tssh://git@example.org/x\ttcp://127.0.0.1:29500",
    "--prompt\tthe token is a basic key to pass",
};

static void check(const char *given, const char *expected)
{
    char *copy = strdup(given);
    char *arguments[MOST_ARGUMENTS] = {0};
    int count = 0;
    for (char *rest = copy; rest;)
        arguments[count++] = strsep(&rest, "\t");
    struct sp_text command = {0};
    sp_secrets_add_command(&command, count, arguments, LIMIT);
    ck_assert_str_eq(sp_text_string(&command), expected);
    sp_text_free(&command);
    free(copy);
}

START_TEST(secrets_are_masked)
{
    check(masked[_i].given, masked[_i].recorded);
}

START_TEST(plain_arguments_are_kept)
{
    char *expected = strdup(kept[_i]);
    for (char *tab; (tab = strchr(expected, '\t'));)
        *tab = ' ';
    check(kept[_i], expected);
    free(expected);
}

START_TEST(a_secret_at_the_cut_does_not_show_in_part)
{
    char *arguments[] = {"a b https://me:Q123456789012345678901234567890123456789@x hf_" RANDOM};
    for (size_t limit = 1; limit < 80; limit++) {
        struct sp_text command = {0};
        sp_secrets_add_command(&command, 1, arguments, limit);
        ck_assert_ptr_null(strpbrk(sp_text_string(&command), "QA"));
        ck_assert_uint_le(command.length, limit + 3);
        sp_text_free(&command);
    }
}

Suite *unit_suite(void)
{
    TCase *cases = tcase_create("secrets");
    tcase_add_loop_test(cases, secrets_are_masked, 0, SP_COUNT(masked));
    tcase_add_loop_test(cases, plain_arguments_are_kept, 0, SP_COUNT(kept));
    tcase_add_test(cases, a_secret_at_the_cut_does_not_show_in_part);
    Suite *suite = suite_create("secrets");
    suite_add_tcase(suite, cases);
    return suite;
}
