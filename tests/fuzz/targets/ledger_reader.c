/* Input: the size of a read, a number, and a ledger. */
#include "trace/read/ledger_reader.h"
#include "support/fuzz.h"
#include "support/json.h"
#include "trace/json.h"

static void describe(struct sp_text *records, const char *type, const char *phase, uint64_t step)
{
    sp_json_string(records, "type", type);
    sp_json_string(records, "phase", phase);
    sp_json_number(records, "step", step);
}

static bool note(void *records, const struct sp_ledger_record *record)
{
    REQUIRE(record->type.length > 0);
    const struct sp_ledger_json *values[] = {&record->analysis, &record->top_kernels};
    for (size_t i = 0; i < SP_COUNT(values); i++)
        REQUIRE(values[i]->length == 0 || fuzz_is_json(values[i]->bytes, values[i]->length, ""));
    describe(records, record->type.data, sp_text_string(&record->phase), record->step);
    return true;
}

static void read_ledger(struct sp_text *records, const void *bytes, size_t size, size_t piece)
{
    struct sp_ledger_reader reader = {.visit = note, .context = records};
    for (size_t at = 0; at < size; at += piece)
        REQUIRE(sp_ledger_reader_feed(&reader, (const char *)bytes + at, SP_MIN(piece, size - at)));
    sp_ledger_reader_finish(&reader);
}

static void read_each_line_alone(struct sp_text *records, struct fuzz_input ledger)
{
    for (size_t start = 0, end = 0; end <= ledger.size; end++) {
        if (end == ledger.size || ledger.data[end] == '\n') {
            read_ledger(records, ledger.data + start, end - start, ledger.size);
            start = end + 1;
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    size_t piece = 1 + fuzz_number(&input, 1);
    uint64_t step = fuzz_number(&input, 8) >> 2;
    const char *phase = fuzz_string(&(struct fuzz_input){input.data, input.size});

    /* Whatever came before it, a line that the library writes is read as it was meant. */
    struct sp_text ledger = {0};
    sp_text_bytes(&ledger, (const char *)input.data, input.size);
    sp_text_add(&ledger, "\n{\"unknown\":[{}]");
    describe(&ledger, "step", phase, step);
    sp_text_add(&ledger, "}\n");

    struct sp_text expected = {0};
    struct sp_text found = {0};
    read_each_line_alone(&expected, input);
    describe(&expected, "step", phase, step);
    read_ledger(&found, ledger.data, ledger.length, piece);
    REQUIRE(same(found.data, expected.data));

    sp_text_free(&ledger);
    sp_text_free(&expected);
    sp_text_free(&found);
    fuzz_free_strings();
    return 0;
}
