/* Finds the library that belongs with this command. */
#ifndef SP_CLI_LIBRARY_H
#define SP_CLI_LIBRARY_H

#define SP_LIBRARY_NAME "libstepprof.so"
#define SP_KEEP_TOGETHER "Install the two together, and link to the command rather than copy it."

/* This command's real path. */
const char *sp_own_path(void);

/* Its absolute path; or NULL, and then `problem` says where it was looked for. */
const char *sp_library_find(const char **problem);
/* Ends the process if there is none. */
const char *sp_library_path(void);

#endif
