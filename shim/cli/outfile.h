/*
 * The one file that a command writes. It gets its name only when it is whole. Any failure ends the
 * process with a message, and neither that nor a signal leaves the unfinished file behind.
 */
#ifndef SP_CLI_OUTFILE_H
#define SP_CLI_OUTFILE_H

#include "cli/words.h"

struct sp_outfile_request {
    const char *path; /* - is stdout */
    bool force;       /* replaces any file but an input */
    /* A file that starts with this is our own earlier output, and is replaced. It may be NULL. */
    const char *signature;
    sp_words inputs;
};

struct sp_outfile {
    int descriptor;
    const char *path;   /* as given */
    const char *target; /* with links resolved; NULL if it is written in place */
    bool replaces;
};

/* Before the long work, so that a bad path is refused at once. */
void sp_outfile_open(struct sp_outfile *out, const struct sp_outfile_request *request);
void sp_outfile_write(struct sp_outfile *out, const void *bytes, size_t count);
/* Writes the text, and resets it. */
void sp_outfile_drain(struct sp_outfile *out, struct sp_text *text);
void sp_outfile_close(struct sp_outfile *out);

#endif
