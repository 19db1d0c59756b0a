/* The buffers that CUPTI fills. They are numbered, so that one can tell when all so far are back.
 */
#ifndef SP_COLLECT_CUPTI_BUFFERS_H
#define SP_COLLECT_CUPTI_BUFFERS_H

#include "collect/cupti_api.h"

#include <stdbool.h>

/* Has CUPTI use our buffers. Returns NULL, or why it cannot. */
const char *sp_cupti_buffers_take_over(void);

uint64_t sp_cupti_buffers_issued(void);
/* Whether the records of the first `issued` buffers are all in the inbox. */
bool sp_cupti_buffers_returned(uint64_t issued);
/* After a collection: a buffer that CUPTI still holds is not waited for, nor read if it comes. */
void sp_cupti_buffers_disown(void);

/* Whether CUPTI still holds any buffer of ours, disowned or not. */
bool sp_cupti_buffers_are_out(void);
/* Has CUPTI use the host's buffer callbacks again, if it has any. */
void sp_cupti_buffers_hand_back(void);

#endif
