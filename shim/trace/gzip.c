#include "trace/gzip.h"

#include <errno.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

int sp_gzip_create(struct sp_gzip *gzip, const char *stem, const char *suffix)
{
    if (deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return ENOMEM;
    return sp_file_create(&gzip->file, stem, suffix);
}

int sp_gzip_write(struct sp_gzip *gzip, const char *bytes, size_t count, enum sp_gzip_flush flush)
{
    z_stream *stream = &gzip->stream;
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
            error = sp_file_write(&gzip->file, compressed, sizeof compressed - stream->avail_out);
    } while (!error && stream->avail_out == 0);
    stream->next_out = NULL;
    return error;
}

int sp_gzip_close(struct sp_gzip *gzip)
{
    deflateEnd(&gzip->stream);
    return gzip->file.path.length > 0 ? sp_file_close(&gzip->file) : 0;
}
