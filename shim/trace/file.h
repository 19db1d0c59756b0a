/* An append-only file that is safe in a host which closes or reuses descriptors that it never
 * opened. */
#ifndef SP_TRACE_FILE_H
#define SP_TRACE_FILE_H

#include "base/text.h"

#include <sys/types.h>

/* All zeros is a file that is not open. Functions return 0 or an errno value. */
struct sp_file {
    struct sp_text path;
    int descriptor;
    dev_t device;
    ino_t inode;
};

/* Creates STEM + SUFFIX, or STEM.N + SUFFIX if that is taken. Never opens an existing file. */
int sp_file_create(struct sp_file *file, const char *stem, const char *suffix);
int sp_file_write(struct sp_file *file, const void *bytes, size_t count);
/* Takes back what was written beyond `length` bytes. */
int sp_file_cut(struct sp_file *file, uint64_t length);
/* Keeps the path, for sp_file_move() or unlink(); sp_text_free() releases it. */
int sp_file_close(struct sp_file *file);
/* Renames it by the rule of sp_file_create(), and updates the path. */
int sp_file_move(struct sp_file *file, const char *stem, const char *suffix);

/* Creates the folder and its missing parents. */
int sp_make_folder(const char *path);

/* strerror() for any thread. The result is never freed. */
const char *sp_error_text(int error);

#endif
