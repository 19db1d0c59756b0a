/*
 * Folders, reached without following a link that someone else may have planted. OUTPUT and what is
 * above it are the user's to arrange; below it, no symbolic link is followed. Each use walks down
 * from OUTPUT again, since the host may close any descriptor that we keep.
 *
 * Functions return 0 or an errno value, which is ELOOP for a link that was refused.
 */
#ifndef SP_TRACE_FOLDER_H
#define SP_TRACE_FOLDER_H

#include <stdbool.h>
#include <stddef.h>

/* Out of the way of hosts that expect the next descriptor, or stdout's number, to be theirs. */
#define SP_HIGH_DESCRIPTOR 512

/* Says which folder is OUTPUT, before any thread uses a path that starts with it. Copied. */
int sp_folder_set_output(const char *output);

/* Takes the first `length` bytes of `path`. The descriptor serves only the *at() calls. */
int sp_folder_open(const char *path, size_t length, bool create, int *folder);
/* Opens the folder that holds `path`, and points `name` at the rest. */
int sp_folder_open_parent(const char *path, bool create, int *folder, const char **name);
void sp_folder_close(int folder);

/* Creates the folder and its missing parents. */
int sp_make_folder(const char *path);

/* As openat(), with O_CLOEXEC, and at a high number if the process's limit leaves one. */
int sp_open_high(int folder, const char *name, int flags);

#endif
