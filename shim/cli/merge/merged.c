#include "cli/merge/merged.h"

#include "base/clock.h"
#include "cli/load.h"
#include "cli/merge/relay.h"
#include "cli/message.h"
#include "cli/meter.h"
#include "trace/json.h"

#include <inttypes.h>

#define ZLIB_CONST
#include <zlib.h>

#define CHUNK_BYTES 65536
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_LEVEL 3
#define GZIP_MEMORY_LEVEL 8
/* Times count from a whole hour, well before the first span, so that a double keeps them exact. */
#define BASE_UNIT (3600 * SP_SECOND)

static const char *const alignments[] = {
    [SP_ALIGNED_BY_CLOCK] = "clock",
    [SP_ALIGNED_BY_COLLECTIVES] = "collectives",
    [SP_ALIGNED_BY_HOST] = "host",
    [SP_ALIGNED_BY_START] = "start",
};

struct merged {
    struct sp_outfile *out;
    bool is_gzipped;
    z_stream gzip;
    struct sp_text text;
    uint64_t length;
    struct sp_relay relay;
};

static void write_text(struct merged *merged, int flush)
{
    merged->length += merged->text.length;
    if (!merged->is_gzipped || merged->text.failed) {
        sp_outfile_drain(merged->out, &merged->text);
        return;
    }
    z_stream *gzip = &merged->gzip;
    gzip->next_in = (const Bytef *)merged->text.data;
    gzip->avail_in = (uInt)merged->text.length;
    do {
        Bytef packed[CHUNK_BYTES];
        gzip->next_out = packed;
        gzip->avail_out = sizeof packed;
        deflate(gzip, flush);
        gzip->next_out = NULL;
        sp_outfile_write(merged->out, packed, sizeof packed - gzip->avail_out);
    } while (gzip->avail_out == 0);
    sp_text_reset(&merged->text);
}

static bool take_event(void *context, const struct sp_trace_event *event)
{
    struct merged *merged = context;
    sp_relay_event(&merged->relay, event);
    if (merged->text.length >= CHUNK_BYTES || merged->text.failed)
        write_text(merged, Z_NO_FLUSH);
    return true;
}

static void add_member(struct sp_text *out, const struct sp_member *member)
{
    sp_text_add(out, "\n{\"title\":");
    sp_text_json(out, member->title);
    if (member->rank != SP_NO_RANK)
        sp_json_number(out, "rank", member->rank);
    sp_json_string(out, "file", member->file->path);
    sp_json_string(out, "aligned_by", alignments[member->alignment]);
    sp_text_format(out, ",\"offset_ns\":%" PRId64, member->offset_ns);
    sp_json_number(out, "collectives", member->agreement.matches);
    sp_json_number(out, "spread_ns", member->agreement.spread_ns);
    sp_json_string(out, "partial", *member->gaps ? member->gaps : NULL);
    sp_text_add(out, "}");
}

static void add_header(struct sp_text *out, const sp_members *members, uint64_t base_ns)
{
    sp_text_format(out, "{\"stepprofMerge\":{\"traces\":%zu,\"members\":[", members->count);
    SP_VEC_EACH (member, members) {
        sp_text_add(out, member == members->items ? "" : ",");
        add_member(out, member);
    }
    sp_text_add(out, "]},\n\"schemaVersion\":1,\"displayTimeUnit\":\"ms\"");
    if (members->items[0].has_clock)
        sp_json_number(out, "baseTimeNanoseconds", base_ns);
    /* By which the events are known even if they are saved as a bare array. */
    sp_text_add(out, ",\n\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"stepprof_merge\",\"pid\":0,"
                     "\"tid\":0,\"args\":{}}");
}

/* It wraps round, as the sums with it do, where a trace without a clock is moved before 0. */
static uint64_t base_of(const sp_members *members)
{
    int64_t earliest = INT64_MAX;
    SP_VEC_EACH (member, members)
        earliest = SP_MIN(earliest, (int64_t)(member->start_ns + (uint64_t)member->offset_ns));
    int64_t hours = earliest / (int64_t)BASE_UNIT;
    return hours > 0 || earliest < 0 ? (uint64_t)(hours - 1) * BASE_UNIT : 0;
}

static void relay_member(struct merged *merged)
{
    static const struct sp_trace_visitor visitor = {
        .event = take_event, .takes_any_form = true, .mends = true};
    const struct sp_member *member = merged->relay.member;
    struct sp_trace_reader *reader = sp_trace_reader_open(&visitor, merged);
    if (!reader)
        sp_out_of_memory();
    sp_relay_open(&merged->relay);
    const char *error = sp_feed(member->file, reader);
    if (error)
        sp_fail("%s", error);
    enum sp_trace_state state = sp_trace_reader_finish(reader);
    if (state == SP_TRACE_NO_MEMORY)
        sp_out_of_memory();
    if (state != SP_TRACE_WHOLE && !*member->gaps)
        sp_fail("%s changed while it was being read", sp_shown(member->file->path));
    sp_relay_close(&merged->relay);
    sp_trace_reader_free(reader);
}

uint64_t sp_merged_write(const sp_members *members, struct sp_outfile *out, bool is_gzipped)
{
    struct merged merged = {.out = out, .is_gzipped = is_gzipped};
    if (deflateInit2(&merged.gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        sp_out_of_memory();
    uint64_t base_ns = base_of(members);
    add_header(&merged.text, members, base_ns);
    struct sp_meter meter = sp_meter_start("the merged timeline", members->count);
    for (size_t i = 0; i < members->count; i++) {
        sp_meter_show(&meter, i);
        merged.relay = (struct sp_relay){.member = &members->items[i],
                                         .index = i,
                                         .count = members->count,
                                         .base_ns = base_ns,
                                         .out = &merged.text};
        relay_member(&merged);
    }
    sp_meter_end(&meter);
    sp_text_add(&merged.text, "\n]}\n");
    write_text(&merged, Z_FINISH);
    deflateEnd(&merged.gzip);
    sp_text_free(&merged.text);
    return merged.length;
}
