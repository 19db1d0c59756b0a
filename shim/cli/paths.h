/* File names. Results are never freed. */
#ifndef SP_CLI_PATHS_H
#define SP_CLI_PATHS_H

#include <stdbool.h>

/* NULL, with errno set, if it does not exist. */
const char *sp_real_path(const char *path);
/* It need not exist. A leading ~/ is the home folder, as it is to the library. */
const char *sp_absolute_path(const char *path);
/* Of an absolute path. */
const char *sp_folder_of(const char *path);
const char *sp_file_name(const char *path);
bool sp_has_suffix(const char *path, const char *suffix);

/* The first path under `folder`, which is taken literally, that matches a glob; or NULL. */
const char *sp_first_match(const char *folder, const char *pattern);

bool sp_is_file(const char *path);
/* The file that exec would run for `name`, or NULL with the errno that exec would give. */
const char *sp_find_program(const char *name);

#endif
