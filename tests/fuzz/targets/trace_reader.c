/* Input: the size of a read, a place to cut, and a trace, gzipped or plain. */
#include "trace/read/trace_reader.h"
#include "support/fuzz.h"
#include "support/json.h"

#define ZLIB_CONST
#include <zlib.h>

#define SMALL_GZIP_WINDOW (16 + 9)

struct reading {
    enum sp_trace_state state;
    struct sp_text json; /* the header and the events, put together again */
    size_t events;
};

static bool take_header(void *context, const struct sp_trace_header *header)
{
    struct reading *reading = context;
    REQUIRE(reading->json.length == 0);
    sp_text_bytes(&reading->json, header->json.data, header->json.length);
    return true;
}

static bool take_event(void *context, const struct sp_trace_event *event)
{
    struct reading *reading = context;
    REQUIRE(reading->json.length > 0 && event->json.data[0] == '{');
    REQUIRE(event->start_ns == SP_ABSENT || event->start_ns <= INT64_MAX);
    sp_text_add(&reading->json, reading->events++ ? "," : "");
    sp_text_bytes(&reading->json, event->json.data, event->json.length);
    return true;
}

static struct reading read_trace(const uint8_t *bytes, size_t size, size_t piece)
{
    static const struct sp_trace_visitor visitor = {.header = take_header, .event = take_event};
    struct reading reading = {0};
    struct sp_trace_reader *reader = sp_trace_reader_open(&visitor, &reading);
    REQUIRE(reader);
    for (size_t at = 0; at < size;)
        at = sp_trace_reader_feed(reader, bytes + at, SP_MIN(piece, size - at)) ? at + piece : size;
    reading.state = sp_trace_reader_finish(reader);
    REQUIRE(reading.state <= SP_TRACE_FOREIGN);

    /* Whatever the damage, what was handed over can be closed as valid JSON. */
    REQUIRE(reading.json.length == 0 || fuzz_is_json(reading.json.data, reading.json.length, "]}"));
    if (reading.state == SP_TRACE_WHOLE && reading.json.length > 0)
        REQUIRE(fuzz_is_json(reading.json.data, reading.json.length,
                             sp_text_string(&sp_trace_reader_closing(reader)->json)));
    sp_trace_reader_free(reader);
    return reading;
}

/* Frees the part. */
static void require_start_of(const struct reading *whole, struct reading part, bool is_all)
{
    REQUIRE(!is_all || (part.state == whole->state && part.json.length == whole->json.length));
    REQUIRE(part.state == SP_TRACE_CUT || part.state == SP_TRACE_WHOLE);
    REQUIRE(strncmp(sp_text_string(&whole->json), sp_text_string(&part.json), part.json.length) ==
            0);
    sp_text_free(&part.json);
}

/* With a flush at `cut`, as the writer makes each second. Returns the size up to that flush. */
static size_t compress_trace(struct sp_text *gzip, struct fuzz_input trace, size_t cut)
{
    uint8_t bytes[2 * trace.size + 100];
    z_stream stream = {.next_in = trace.data, .avail_in = cut, .next_out = bytes};
    stream.avail_out = sizeof bytes;
    REQUIRE(deflateInit2(&stream, 1, Z_DEFLATED, SMALL_GZIP_WINDOW, 1, Z_DEFAULT_STRATEGY) == Z_OK);
    REQUIRE(deflate(&stream, Z_SYNC_FLUSH) == Z_OK);
    size_t flushed = stream.total_out;
    stream.avail_in = trace.size - cut;
    REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    sp_text_bytes(gzip, (const char *)bytes, stream.total_out);
    deflateEnd(&stream);
    return flushed;
}

static void check_gzipped(const struct reading *whole, struct fuzz_input trace, size_t cut,
                          size_t piece)
{
    struct sp_text gzip = {0};
    size_t flushed = compress_trace(&gzip, trace, cut);
    const uint8_t *bytes = (const uint8_t *)gzip.data;
    require_start_of(whole, read_trace(bytes, gzip.length, piece), true);
    /* Zeros at the end of a file are taken for what a crash of the machine leaves. */
    size_t length = cut % gzip.length;
    while (length > 0 && bytes[length - 1] == 0)
        length--;
    require_start_of(whole, read_trace(bytes, length, piece), false);

    /* A kill after a flush loses nothing that came before it. */
    struct reading before = read_trace(trace.data, cut, piece);
    require_start_of(&before, read_trace(bytes, flushed, piece), true);
    require_start_of(whole, before, false);
    sp_text_free(&gzip);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    size_t piece = 1 + fuzz_number(&input, 1);
    size_t cut = fuzz_number(&input, 2);
    cut %= input.size + 1;
    struct reading whole = read_trace(input.data, input.size, size);
    if (whole.state == SP_TRACE_WHOLE || whole.state == SP_TRACE_CUT) {
        require_start_of(&whole, read_trace(input.data, input.size, piece), true);
        if (input.size > 0 && input.data[0] == '{')
            check_gzipped(&whole, input, cut, piece);
    }
    sp_text_free(&whole.json);
    return 0;
}
