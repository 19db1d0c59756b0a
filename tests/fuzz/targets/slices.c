/* Input: a thread's name, as /proc gives it; then events, each with its numbers and two names. */
#include "trace/slices.h"
#include "base/clock.h"
#include "support/files.h"
#include "support/fuzz.h"
#include "support/unicode.h"

#include <yajl/yajl_tree.h>

#define MOST_EVENTS 32

__typeof__(sp_clock_to_unix) __wrap_sp_clock_to_unix;
uint64_t __wrap_sp_clock_to_unix(uint64_t ns)
{
    return ns;
}

static struct sp_event take_event(struct fuzz_input *input)
{
    static const uint8_t kinds[] = {SP_EVENT_CALL, SP_EVENT_RUNTIME_API, SP_EVENT_GPU,
                                    SP_EVENT_PUSH, SP_EVENT_START,       SP_EVENT_MARK};
    static const uint8_t ops[] = {SP_OP_KERNEL, SP_OP_COPY, SP_OP_MEMSET};
    struct sp_event event = {.kind = kinds[fuzz_number(input, 1) % SP_COUNT(kinds)]};
    event.op = ops[fuzz_number(input, 1) % SP_COUNT(ops)];
    event.start = fuzz_number(input, 2);
    event.end = event.start + fuzz_number(input, 2);
    event.thread = event.correlation = fuzz_number(input, 1);
    event.correlated = event.correlation > 0;
    event.name = fuzz_string(input);
    const char *other = fuzz_string(input);
    if (event.kind == SP_EVENT_GPU)
        event.gpu = (struct sp_gpu_details){.stream = event.thread, .memory.bytes = event.start};
    else if (sp_event_is_nvtx(&event))
        event.nvtx.domain = *other ? other : NULL;
    else
        event.call.kernel = *other ? other : NULL;
    return event;
}

static yajl_val member(yajl_val object, const char *key, yajl_type type)
{
    yajl_val value = yajl_tree_get(object, (const char *[]){key, NULL}, type);
    REQUIRE(value);
    return value;
}

static uint64_t nanoseconds(yajl_val slice, const char *key)
{
    return (uint64_t)(member(slice, key, yajl_t_number)->u.number.d * 1000 + 0.5);
}

/* Each event is one slice, in order. Between them lie the names of rows. */
static void check_slices(yajl_val array, const struct sp_event *events, size_t count)
{
    const struct sp_event *event = events;
    for (size_t i = 1; i < array->u.array.len; i++) {
        yajl_val slice = array->u.array.values[i];
        if (same(member(slice, "ph", yajl_t_string)->u.string, "M"))
            continue;
        REQUIRE(event < events + count);
        const char *name = member(slice, "name", yajl_t_string)->u.string;
        REQUIRE(same(name, event->name) || !fuzz_is_utf8(event->name));
        REQUIRE(nanoseconds(slice, "ts") == event->start);
        REQUIRE(nanoseconds(slice, "dur") == event->end - event->start);
        event++;
    }
    REQUIRE(event == events + count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    const char *thread_name = fuzz_string(&input);
    fuzz_file("/proc/*/comm", thread_name, strlen(thread_name));
    struct sp_slices slices;
    sp_slices_init(&slices, 1, 0);
    sp_text_add(&slices.text, "[null");
    struct sp_event events[MOST_EVENTS];
    size_t count = 0;
    for (; input.size > 0 && count < MOST_EVENTS; count++) {
        events[count] = take_event(&input);
        sp_slices_event(&slices, &events[count], 1);
    }
    sp_text_add(&slices.text, "]");

    yajl_val array = yajl_tree_parse(slices.text.data, NULL, 0);
    REQUIRE(YAJL_IS_ARRAY(array) && fuzz_is_utf8(slices.text.data));
    check_slices(array, events, count);
    yajl_tree_free(array);
    sp_slices_free(&slices);
    fuzz_remove_files();
    fuzz_free_strings();
    return 0;
}
