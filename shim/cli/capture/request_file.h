/*
 * A run's one request file. A command holds it under a lock, so commands take turns, and one that
 * was killed is known by its lock having gone. Any other ending of the process removes the file.
 */
#ifndef SP_CLI_CAPTURE_REQUEST_FILE_H
#define SP_CLI_CAPTURE_REQUEST_FILE_H

#include "cli/runs/run.h"

/* False while another command holds it. Any other obstacle ends the process. */
bool sp_request_file_claim(const struct sp_run *run);
/* Replaces what it holds, which withdraws that. */
void sp_request_file_write(const struct sp_text *request);
void sp_request_file_remove(void);

#endif
