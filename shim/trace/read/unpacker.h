/* Turns a file's bytes, gzipped or not, into its text, as far as that can be trusted. */
#ifndef SP_TRACE_READ_UNPACKER_H
#define SP_TRACE_READ_UNPACKER_H

#include <stdbool.h>
#include <stdint.h>

#define ZLIB_CONST
#include <zlib.h>

/* False stops the unpacker. */
struct sp_text_sink {
    bool (*take)(void *context, const char *bytes, size_t count);
    /* All the text so far is known to be sound. */
    bool (*vouch)(void *context);
    /* Whether the text so far is a whole document. */
    bool (*is_whole)(void *context);
    /* A gzip member has ended, and its checksum is right. */
    bool (*end_member)(void *context);
};

enum sp_unpacking {
    SP_UNPACKING_GOES_ON,
    SP_UNPACKING_STOPPED, /* by the sink */
    SP_UNPACKING_DAMAGED,
    SP_UNPACKING_BAD_CHECKSUM, /* of a whole document */
    SP_UNPACKING_NO_MEMORY,
};

struct sp_unpacker {
    enum sp_unpacking state;
    uint64_t bytes_inflated, bytes_out;
    /* Set after opening, for files from elsewhere: gzip turns a very long run into zeros too. */
    bool takes_inner_zeros;

    const struct sp_text_sink *sink;
    void *context;
    bool is_gzip;
    z_stream gzip;
    uint64_t length_at_block_end;
    uint64_t zeros_withheld;
};

/* False if memory has run out. The unpacker must not move, and is always closed. */
bool sp_unpacker_open(struct sp_unpacker *unpacker, const struct sp_text_sink *sink, void *context);
void sp_unpacker_feed(struct sp_unpacker *unpacker, const void *bytes, size_t count);
/* After the last byte. */
void sp_unpacker_finish(struct sp_unpacker *unpacker);
void sp_unpacker_close(struct sp_unpacker *unpacker);

#endif
