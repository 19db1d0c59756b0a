/*
 * A pretended file system. From the first fuzz_file() until fuzz_remove_files(), no other file can
 * be opened, so a path from the input never leads to one of the machine's.
 */
#ifndef FUZZ_FILES_H
#define FUZZ_FILES_H

#include <stddef.h>

/* `pattern` is for fnmatch(), and must outlast the file. The first that matches is taken. */
void fuzz_file(const char *pattern, const void *content, size_t size);
/* Fails if one of them is still open. */
void fuzz_remove_files(void);

#endif
