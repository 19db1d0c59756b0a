/*
 * Reads what one ledger has gained. The file is opened anew each time: a thousand ranks need no
 * thousand descriptors, and NFS shows another node's writes on an open.
 */
#ifndef SP_CLI_LIVE_TAIL_H
#define SP_CLI_LIVE_TAIL_H

#include "trace/read/ledger_reader.h"

#include <sys/stat.h>

/* All zeros has read nothing. */
struct sp_tail {
    bool has_file;
    ino_t inode;
    uint64_t size;   /* when it was last read */
    uint64_t offset; /* after the last whole line; a torn one is read again once it has grown */
};

/* Whether this is another file than the one that has been read, or that one cut short. */
bool sp_tail_is_replaced(const struct sp_tail *tail, const struct stat *status);

/*
 * Feeds `reader` the new whole lines. With `may_skip`, of many it feeds only the file's first line,
 * and enough of the last to hold SP_LIVE_STEPS steps. Returns 0 or an errno value.
 */
int sp_tail_read(struct sp_tail *tail, int descriptor, const struct stat *status, bool may_skip,
                 struct sp_ledger_reader *reader);

#endif
