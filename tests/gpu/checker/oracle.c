#include "oracle.h"

#include "events.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHOWN_LETTERS = 60,
};

static const char *dimensions(const struct json *kernel, const char *key)
{
    const struct json *sizes = json_member(json_member(kernel, "args"), key);
    const char *text = key;

    for (const struct json *size = json_first(sizes); size; size = size->next)
        text = text_format("%s %.0f", text, size->number);
    return text;
}

static const char *describe(const struct json *kernel)
{
    if (!kernel)
        return "nothing";
    return text_format("%s, %s, %s", json_string(kernel, "name"), dimensions(kernel, "grid"),
                       dimensions(kernel, "block"));
}

/* PyTorch's names are long and begin alike, so this quotes the part where they differ. */
static const char *difference(int position, const char *found, const char *expected)
{
    size_t same = 0;
    while (found[same] == expected[same])
        same++;
    size_t from = same > SHOWN_LETTERS / 2 ? same - SHOWN_LETTERS / 2 : 0;
    return text_format("kernel %d is '%.*s', but torch.profiler has '%.*s'", position,
                       SHOWN_LETTERS, found + from, SHOWN_LETTERS, expected + from);
}

const char *oracle_complaint(const struct json *trace, const char *reference_path)
{
    struct json *reference = events_read(reference_path);
    const struct json **found = events_kernels_in_order(trace);
    const struct json **expected = events_kernels_in_order(reference);
    const char *complaint =
        expected[0] ? NULL : "torch.profiler recorded no kernel to compare with";

    for (int i = 0; !complaint && (found[i] || expected[i]); i++) {
        const char *ours = describe(found[i]);
        const char *theirs = describe(expected[i]);
        if (strcmp(ours, theirs) != 0)
            complaint = difference(i + 1, ours, theirs);
    }
    free(found);
    free(expected);
    json_free(reference);
    return complaint;
}
