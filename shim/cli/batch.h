/* The traces that a command's operands stand for, loaded one at a time. */
#ifndef SP_CLI_BATCH_H
#define SP_CLI_BATCH_H

#include "cli/load.h"
#include "cli/meter.h"

struct sp_batch {
    const sp_input_files *files;
    sp_words paths;   /* of every input, traces or not */
    bool has_failure; /* something could not be read, which has been said */

    /* The trace in hand. Its rank is the file name's, if it gives none itself. */
    const struct sp_input_file *file;
    struct sp_recording recording;
    struct sp_origin origin;

    const char *ranks;
    size_t next, loaded;
    struct sp_meter meter;
};

/* For a command with SP_INPUTS_OPTIONS. With no trace to read, the process ends. */
void sp_batch_open(struct sp_batch *batch, const struct sp_invocation *invocation);
/*
 * Frees the trace in hand, and loads the next one of the chosen ranks; it says which are partial or
 * cannot be read. False after the last. If there was none, the process ends.
 */
bool sp_batch_next(struct sp_batch *batch);

#endif
