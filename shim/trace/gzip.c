#include "trace/gzip.h"

#include <errno.h>
#include <string.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8
/* A line is an event. */
#define AIMED_BYTES_PER_LINE 35
/* For deflateTune(): the usual limit at the fastest level, and the longest match. */
#define FASTEST 4
#define LONGEST 258

static bool start_deflating(z_stream *stream, int window_bits)
{
    return deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, window_bits, MEMORY_LEVEL,
                        Z_DEFAULT_STRATEGY) == Z_OK;
}

static int deflate_into(struct sp_file *file, z_stream *stream, const char *bytes, size_t count,
                        enum sp_gzip_flush flush)
{
    stream->next_in = (const Bytef *)bytes;
    stream->avail_in = (uInt)count;
    int error = 0;
    Bytef compressed[65536];
    do {
        stream->next_out = compressed;
        stream->avail_out = sizeof compressed;
        if (deflate(stream, (int)flush) == Z_STREAM_ERROR)
            error = EINVAL;
        else
            error = sp_file_write(file, compressed, sizeof compressed - stream->avail_out);
    } while (!error && stream->avail_out == 0);
    stream->next_out = NULL;
    return error;
}

int sp_gzip_create(struct sp_gzip *gzip, const char *stem, const char *suffix)
{
    if (!start_deflating(&gzip->stream, GZIP_WINDOW_BITS))
        return ENOMEM;
    return sp_file_create(&gzip->file, stem, suffix);
}

static int take_back_draft(struct sp_gzip *gzip, enum sp_draft_state next)
{
    gzip->draft = next;
    return sp_file_cut(&gzip->file, gzip->stream.total_out);
}

/*
 * At its fastest, zlib does not index the inside of a match, and so loses sight of long names that
 * recur. Indexing takes half as long again, so it is done only while the file is too large.
 */
static void choose_effort(struct sp_gzip *gzip, const char *bytes, size_t count)
{
    if (gzip->stream.total_out > gzip->lines * AIMED_BYTES_PER_LINE)
        deflateTune(&gzip->stream, LONGEST, LONGEST, LONGEST, 2 * FASTEST);
    else
        deflateTune(&gzip->stream, FASTEST, FASTEST, LONGEST, FASTEST);
    for (const char *end; count > 0 && (end = memchr(bytes, '\n', count)); bytes = end + 1) {
        count -= (size_t)(end + 1 - bytes);
        gzip->lines++;
    }
}

int sp_gzip_write(struct sp_gzip *gzip, const char *bytes, size_t count, enum sp_gzip_flush flush)
{
    int error = gzip->draft == SP_DRAFT_PRESENT ? take_back_draft(gzip, SP_DRAFT_NONE) : 0;
    choose_effort(gzip, bytes, count);
    return error ? error : deflate_into(&gzip->file, &gzip->stream, bytes, count, flush);
}

/* Object stores can only append, so the trial is an empty block, which does no harm if it stays. */
static int try_taking_back(struct sp_gzip *gzip)
{
    static const unsigned char empty_block[] = {0x00, 0x00, 0x00, 0xff, 0xff};
    int error = sp_file_write(&gzip->file, empty_block, sizeof empty_block);
    if (take_back_draft(gzip, SP_DRAFT_NONE) == 0)
        return 0;
    gzip->draft = SP_DRAFT_IMPOSSIBLE;
    return error;
}

int sp_gzip_draft(struct sp_gzip *gzip, const char *bytes, size_t count)
{
    int error = gzip->draft == SP_DRAFT_UNTRIED ? try_taking_back(gzip) : 0;
    /* Bare blocks that refer to nothing before them continue any stream. */
    z_stream blocks = {0};
    if (gzip->draft == SP_DRAFT_IMPOSSIBLE || !start_deflating(&blocks, -MAX_WBITS))
        return error;
    gzip->draft = SP_DRAFT_PRESENT;
    if (deflate_into(&gzip->file, &blocks, bytes, count, SP_GZIP_SYNC) != 0)
        error = take_back_draft(gzip, SP_DRAFT_IMPOSSIBLE);
    deflateEnd(&blocks);
    return error;
}

int sp_gzip_close(struct sp_gzip *gzip)
{
    deflateEnd(&gzip->stream);
    return gzip->file.path.length > 0 ? sp_file_close(&gzip->file) : 0;
}
