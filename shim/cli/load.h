/* Reads a trace file, ours or PyTorch's. Long work shows progress on a terminal. */
#ifndef SP_CLI_LOAD_H
#define SP_CLI_LOAD_H

#include "cli/runs/inputs.h"
#include "trace/read/recorder.h"

/*
 * NULL if it gave a recording, whose `gaps` says what is partial. Otherwise a message that names
 * the file and the cause, and the recording is empty. `origin` may be NULL.
 */
const char *sp_load(const struct sp_input_file *file, struct sp_recording *recording,
                    struct sp_origin *origin);

/* Gives the reader as much of the file as it wants. NULL, or a message as above. */
const char *sp_feed(const struct sp_input_file *file, struct sp_trace_reader *reader);

#endif
