#include "trace/read/ledger_reader.h"
#include "trace/read/trace_reader.h"
#include "unit.h"

#include <inttypes.h>

#define ZLIB_CONST
#include <zlib.h>

#define EVENTS 60
#define FLUSH_EVERY 25
#define MOST_BYTES 32768
#define TAIL_BYTES 600
#define HEADER "{\"baseTimeNanoseconds\":1798208872648551521,\"traceEvents\":["

struct sample {
    struct sp_text text;
    size_t event_ends[EVENTS];
    unsigned char packed[MOST_BYTES];
    size_t packed_length, first_flush;
};

static void add_event(struct sp_text *text, uint64_t index)
{
    sp_text_format(text,
                   "{\"ph\":\"X\",\"name\":\"k%" PRIu64 "\\\"}\",\"ts\":%" PRIu64
                   ".5,\"args\":{\"step\":%" PRIu64 ",\"grid\":[1,1,1]}}",
                   index % 3, index * 7919, index);
}

static const struct sample *the_sample(void)
{
    static struct sample sample;
    if (sample.packed_length > 0)
        return &sample;
    z_stream stream = {.next_out = sample.packed, .avail_out = MOST_BYTES};
    deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
    sp_text_add(&sample.text, HEADER);
    for (size_t i = 0; i < EVENTS; i++) {
        sp_text_add(&sample.text, i ? ",\n" : "\n");
        add_event(&sample.text, i);
        sample.event_ends[i] = sample.text.length;
        bool is_last = i + 1 == EVENTS;
        if (is_last)
            sp_text_add(&sample.text, "\n],\n\"stepprof\":{\"last_step\":4}}");
        stream.next_in = (const Bytef *)sample.text.data + stream.total_in;
        stream.avail_in = (uInt)(sample.text.length - stream.total_in);
        deflate(&stream, is_last ? Z_FINISH : (i + 1) % FLUSH_EVERY ? Z_NO_FLUSH : Z_SYNC_FLUSH);
        if (i + 1 == FLUSH_EVERY)
            sample.first_flush = stream.total_out;
    }
    sample.packed_length = stream.total_out;
    deflateEnd(&stream);
    return &sample;
}

/* By zlib alone. */
static size_t events_within(size_t packed_length)
{
    static unsigned char text[MOST_BYTES];
    z_stream stream = {the_sample()->packed, (uInt)packed_length, .next_out = text,
                       .avail_out = sizeof text};
    inflateInit2(&stream, MAX_WBITS + 16);
    inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
    size_t count = 0;
    while (count < EVENTS && the_sample()->event_ends[count] <= stream.total_out)
        count++;
    return count;
}

struct outcome {
    enum sp_trace_state state;
    size_t events, wrong;
};

static bool check_header(void *context, const struct sp_trace_header *header)
{
    struct outcome *outcome = context;
    outcome->wrong += header->base_unix_ns != UINT64_C(1798208872648551521);
    return true;
}

static bool check_event(void *context, const struct sp_trace_event *event)
{
    struct outcome *outcome = context;
    struct sp_text expected = {0};
    add_event(&expected, outcome->events);
    outcome->wrong += !sp_text_is(&event->json, expected.data) || event->step != outcome->events ||
                      event->start_ns != outcome->events * 7919000 + 500 ||
                      event->dur_ns != SP_ABSENT;
    outcome->events++;
    sp_text_free(&expected);
    return true;
}

static struct outcome read_trace(const void *bytes, size_t count, size_t piece)
{
    static const struct sp_trace_visitor visitor = {.header = check_header, .event = check_event};
    struct outcome outcome = {0};
    struct sp_trace_reader *reader = sp_trace_reader_open(&visitor, &outcome);
    for (size_t at = 0; at < count; at += piece)
        sp_trace_reader_feed(reader, (const char *)bytes + at, SP_MIN(piece, count - at));
    outcome.state = sp_trace_reader_finish(reader);
    if (outcome.state == SP_TRACE_WHOLE)
        outcome.wrong += sp_trace_reader_closing(reader)->last_step != 4;
    sp_trace_reader_free(reader);
    return outcome;
}

START_TEST(a_trace_reads_the_same_in_pieces_of_any_size)
{
    const struct sample *sample = the_sample();
    for (size_t piece = 1; piece < 200; piece++) {
        struct outcome outcome = _i ? read_trace(sample->packed, sample->packed_length, piece)
                                    : read_trace(sample->text.data, sample->text.length, piece);
        ck_assert(outcome.state == SP_TRACE_WHOLE && outcome.events == EVENTS && !outcome.wrong);
    }
}

START_TEST(a_cut_at_any_byte_keeps_exactly_the_whole_events)
{
    for (size_t length = 0; length < the_sample()->packed_length; length++) {
        struct outcome outcome = read_trace(the_sample()->packed, length, MOST_BYTES);
        ck_assert_uint_eq(outcome.events, events_within(length));
        ck_assert_uint_eq(outcome.wrong, 0);
    }
}

/* The first turn fills with zeros, and each of the others with noise of its own. */
START_TEST(a_tail_of_zeros_or_noise_at_any_byte_invents_no_event)
{
    const struct sample *sample = the_sample();
    static unsigned char bytes[MOST_BYTES + TAIL_BYTES];
    uint64_t noise = (uint64_t)_i;
    for (size_t length = 0; events_within(length) < EVENTS; length++) {
        memcpy(bytes, sample->packed, length);
        for (size_t i = 0; i < TAIL_BYTES; i++) {
            noise *= UINT64_C(0xd1342543de82ef95);
            bytes[length + i] = (unsigned char)(noise >> 56);
        }
        struct outcome outcome = read_trace(bytes, length + TAIL_BYTES, MOST_BYTES);
        ck_assert_msg(outcome.wrong == 0, "a wrong event after byte %zu", length);
        ck_assert_uint_ge(outcome.events + 3, events_within(length));
        if (length == sample->first_flush)
            ck_assert_uint_eq(outcome.events, FLUSH_EVERY);
    }
}

static bool add_step(void *steps, const struct sp_ledger_record *record)
{
    sp_text_format(steps, "%" PRIu64 " ", record->step);
    return true;
}

START_TEST(a_ledger_line_torn_at_any_byte_spoils_no_other)
{
    static const char first[] = "{\"type\":\"step\",\"step\":1}\n";
    static const char torn[] = "{\"type\":\"step\",\"a\":{\"step\":7},\"step\":22}";
    static const char later[] = "\n\0\0\0{\"type\":\"step\",\"step\":3}\r\n";
    for (size_t length = 0; length <= strlen(torn); length++) {
        struct sp_text steps = {0};
        struct sp_ledger_reader reader = {.visit = add_step, .context = &steps};
        sp_ledger_reader_feed(&reader, first, strlen(first));
        sp_ledger_reader_feed(&reader, torn, length);
        if (_i)
            sp_ledger_reader_feed(&reader, later, sizeof later - 1);
        sp_ledger_reader_finish(&reader);
        static const char *const expected[2][2] = {{"1 ", "1 22 "}, {"1 3 ", "1 22 3 "}};
        ck_assert_str_eq(steps.data, expected[_i][length == strlen(torn)]);
        sp_text_free(&steps);
    }
}

Suite *unit_suite(void)
{
    TCase *cases = tcase_create("readers");
    tcase_set_timeout(cases, 120);
    tcase_add_loop_test(cases, a_trace_reads_the_same_in_pieces_of_any_size, 0, 2);
    tcase_add_test(cases, a_cut_at_any_byte_keeps_exactly_the_whole_events);
    tcase_add_loop_test(cases, a_tail_of_zeros_or_noise_at_any_byte_invents_no_event, 0, 20);
    tcase_add_loop_test(cases, a_ledger_line_torn_at_any_byte_spoils_no_other, 0, 2);
    Suite *suite = suite_create("readers");
    suite_add_tcase(suite, cases);
    return suite;
}
