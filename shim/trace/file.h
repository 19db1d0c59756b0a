/*
 * An append-only file that is safe in a shared folder (see trace/folder.h), and in a host which
 * closes or reuses descriptors that it never opened.
 */
#ifndef SP_TRACE_FILE_H
#define SP_TRACE_FILE_H

#include "base/text.h"
#include "trace/folder.h"

#include <sys/types.h>

/* All zeros is no file. Functions return 0 or an errno value. */
struct sp_file {
    struct sp_text path;
    uint64_t length; /* also counts what a failed write got out */

    int descriptor;
    dev_t device;
    ino_t inode;
    void *hold;
};

/*
 * Creates STEM + SUFFIX, or STEM.N + SUFFIX if that is taken, and its folder if that is missing.
 * Never opens an existing file.
 */
int sp_file_create(struct sp_file *file, const char *stem, const char *suffix);
/*
 * Tells `stepprof recover` that the writer lives, by a lock that lasts until sp_file_free(), exec
 * or the process's end. Forked children do not keep it. Does nothing where locks are refused.
 */
void sp_file_hold(struct sp_file *file);
int sp_file_write(struct sp_file *file, const void *bytes, size_t count);
/* Takes back what was written beyond `length` bytes. */
int sp_file_cut(struct sp_file *file, uint64_t length);
/* Waits until what was written is on the disk. */
int sp_file_sync(struct sp_file *file);
/* It can still be moved or removed. */
int sp_file_close(struct sp_file *file);
/* Renames it by the rule of sp_file_create(), and updates the path. */
int sp_file_move(struct sp_file *file, const char *stem, const char *suffix);
/* Leaves alone anything else that has taken its name. */
int sp_file_remove(struct sp_file *file);
/* Closes it if need be, and leaves all zeros. */
void sp_file_free(struct sp_file *file);

/* strerror() for any thread. The result is never freed. */
const char *sp_error_text(int error);

#endif
