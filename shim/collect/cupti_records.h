/* Turns CUPTI's activity records into events. */
#ifndef SP_COLLECT_CUPTI_RECORDS_H
#define SP_COLLECT_CUPTI_RECORDS_H

#include <stddef.h>
#include <stdint.h>

/* Learns the names of CUDA's calls. Before the first buffer, outside any CUPTI callback. */
void sp_cupti_records_prepare(void);

/* Adds the buffer's records to the inbox, and keeps no pointer into CUPTI's memory. */
void sp_cupti_records_read(uint8_t *buffer, size_t size);

#endif
