/* Puts a request to a party and waits for the answers, and asks again where that can help. */
#ifndef SP_CLI_CAPTURE_ATTEMPTS_H
#define SP_CLI_CAPTURE_ATTEMPTS_H

#include "cli/capture/aim.h"

/*
 * Waits for its turn first. `deadline` is an sp_now() time, or 0 for one that suits the job's pace.
 * Afterwards the request is removed, and the user knows of each process that fell short.
 */
void sp_capture_attempt(struct sp_party *party, const struct sp_wish *wish, uint64_t deadline);

#endif
