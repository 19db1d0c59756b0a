#include "trace/read/unpacker.h"

#include "base/compiler.h"

#include <string.h>

#define GZIP_MAGIC 0x1f
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define AT_BLOCK_END 128 /* in z_stream's data_type */
#define IN_LAST_BLOCK 64
#define CHUNK_BYTES 65536
/*
 * A crash can leave zeros where blocks were not written. They can decode to any amount of plausible
 * text, so they are never inflated: a sector's worth anywhere, or more than a few at the end.
 */
#define SECTOR_BYTES 512
#define MOST_FINAL_ZEROS 4

static const unsigned char zeros[SECTOR_BYTES];

static bool stop(struct sp_unpacker *unpacker, enum sp_unpacking state)
{
    if (unpacker->state == SP_UNPACKING_GOES_ON)
        unpacker->state = state;
    return false;
}

static bool tell(struct sp_unpacker *unpacker, bool (*news)(void *context))
{
    return news(unpacker->context) || stop(unpacker, SP_UNPACKING_STOPPED);
}

static bool hand_over(struct sp_unpacker *unpacker, const char *text, size_t length)
{
    unpacker->bytes_out += length;
    return length == 0 || unpacker->sink->take(unpacker->context, text, length) ||
           stop(unpacker, SP_UNPACKING_STOPPED);
}

/* An empty block is where the writer flushed, which vouches for what came before. */
static bool note_block_end(struct sp_unpacker *unpacker)
{
    bool is_empty = unpacker->length_at_block_end == unpacker->bytes_out;
    unpacker->length_at_block_end = unpacker->bytes_out;
    return !is_empty || tell(unpacker, unpacker->sink->vouch);
}

static bool judge(struct sp_unpacker *unpacker, int status)
{
    z_stream *gzip = &unpacker->gzip;
    if (status == Z_MEM_ERROR)
        return stop(unpacker, SP_UNPACKING_NO_MEMORY);
    if (status == Z_DATA_ERROR && (gzip->data_type & IN_LAST_BLOCK) &&
        unpacker->sink->is_whole(unpacker->context))
        return stop(unpacker, SP_UNPACKING_BAD_CHECKSUM);
    if (status == Z_DATA_ERROR || status == Z_NEED_DICT)
        return stop(unpacker, SP_UNPACKING_DAMAGED);
    if (status == Z_STREAM_END) {
        inflateReset(gzip);
        return tell(unpacker, unpacker->sink->end_member);
    }
    return status != Z_OK || !(gzip->data_type & AT_BLOCK_END) || note_block_end(unpacker);
}

static bool inflate_all(struct sp_unpacker *unpacker, const unsigned char *bytes, size_t count)
{
    z_stream *gzip = &unpacker->gzip;
    unpacker->bytes_inflated += count;
    gzip->next_in = bytes;
    gzip->avail_in = (uInt)count;
    for (int status = Z_OK; count > 0 && status != Z_BUF_ERROR;) {
        char text[CHUNK_BYTES];
        gzip->next_out = (Bytef *)text;
        gzip->avail_out = sizeof text;
        status = inflate(gzip, Z_BLOCK);
        gzip->next_out = NULL;
        if (!hand_over(unpacker, text, sizeof text - gzip->avail_out) || !judge(unpacker, status))
            return false;
    }
    return true;
}

static bool release_zeros(struct sp_unpacker *unpacker)
{
    while (unpacker->zeros_withheld > 0) {
        size_t count = (size_t)SP_MIN(unpacker->zeros_withheld, sizeof zeros);
        unpacker->zeros_withheld -= count;
        if (!inflate_all(unpacker, zeros, count))
            return false;
    }
    return true;
}

/* Here it is known where the damage starts, so all the text before it is sound. */
static void stop_at_zeros(struct sp_unpacker *unpacker)
{
    if (unpacker->sink->is_whole(unpacker->context))
        release_zeros(unpacker);
    else if (tell(unpacker, unpacker->sink->vouch))
        stop(unpacker, SP_UNPACKING_DAMAGED);
}

/* From a byte that is not zero, up to a sector of zeros, or to those at the end. */
static size_t trusted_length(const unsigned char *bytes, size_t count)
{
    const unsigned char *sector = memmem(bytes, count, zeros, sizeof zeros);
    size_t length = sector ? (size_t)(sector - bytes) : count;
    while (bytes[length - 1] == 0)
        length--;
    return length;
}

static void inflate_but_zeros(struct sp_unpacker *unpacker, const unsigned char *at, size_t count)
{
    for (const unsigned char *end = at + count;
         at < end && unpacker->state == SP_UNPACKING_GOES_ON;) {
        if (*at == 0) {
            at++;
            if (++unpacker->zeros_withheld == SECTOR_BYTES && !unpacker->takes_inner_zeros)
                stop_at_zeros(unpacker);
            continue;
        }
        size_t length = trusted_length(at, (size_t)(end - at));
        if (release_zeros(unpacker))
            inflate_all(unpacker, at, length);
        at += length;
    }
}

bool sp_unpacker_open(struct sp_unpacker *unpacker, const struct sp_text_sink *sink, void *context)
{
    *unpacker = (struct sp_unpacker){.sink = sink, .context = context};
    return inflateInit2(&unpacker->gzip, GZIP_WINDOW_BITS) == Z_OK;
}

void sp_unpacker_feed(struct sp_unpacker *unpacker, const void *bytes, size_t count)
{
    const unsigned char *at = bytes;
    if (!unpacker->is_gzip && unpacker->bytes_out == 0 && count > 0)
        unpacker->is_gzip = *at == GZIP_MAGIC;
    for (size_t length; count > 0 && unpacker->state == SP_UNPACKING_GOES_ON;
         at += length, count -= length) {
        length = SP_MIN(count, CHUNK_BYTES);
        if (unpacker->is_gzip)
            inflate_but_zeros(unpacker, at, length);
        else
            hand_over(unpacker, (const char *)at, length);
    }
}

void sp_unpacker_finish(struct sp_unpacker *unpacker)
{
    if (unpacker->state != SP_UNPACKING_GOES_ON)
        return;
    if (unpacker->zeros_withheld > MOST_FINAL_ZEROS)
        stop_at_zeros(unpacker);
    else
        release_zeros(unpacker);
}

void sp_unpacker_close(struct sp_unpacker *unpacker)
{
    inflateEnd(&unpacker->gzip);
}
