/* Streams one gzip member into a file: some trace viewers silently read only the first. */
#ifndef SP_TRACE_GZIP_H
#define SP_TRACE_GZIP_H

#include "trace/file.h"

#define ZLIB_CONST
#include <zlib.h>

enum sp_gzip_flush {
    SP_GZIP_MORE = Z_NO_FLUSH,
    SP_GZIP_SYNC = Z_SYNC_FLUSH, /* all input so far can be recovered from the file */
    SP_GZIP_FINISH = Z_FINISH,
};

enum sp_draft_state {
    SP_DRAFT_UNTRIED,
    SP_DRAFT_NONE,
    SP_DRAFT_PRESENT,
    SP_DRAFT_IMPOSSIBLE,
};

struct sp_gzip {
    struct sp_file file;
    z_stream stream;
    uint64_t lines;
    enum sp_draft_state draft;
};

/* `gzip` starts zeroed. These return 0 or an errno value. */
int sp_gzip_create(struct sp_gzip *gzip, const char *stem, const char *suffix);
int sp_gzip_write(struct sp_gzip *gzip, const char *bytes, size_t count, enum sp_gzip_flush flush);
/*
 * After a SYNC: input that a reader sees as the stream's continuation, until the next
 * sp_gzip_write() takes it all back. It fails only if the stream itself has come to harm.
 */
int sp_gzip_draft(struct sp_gzip *gzip, const char *bytes, size_t count);
/* As sp_file_close(); also after a failed create. */
int sp_gzip_close(struct sp_gzip *gzip);

#endif
