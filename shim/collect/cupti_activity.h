/*
 * Turns CUPTI's activity tracing on and off. For the control thread alone, which starts and stops
 * only while no stream capture is open. Failures are returned as interned strings, success as NULL.
 */
#ifndef SP_COLLECT_CUPTI_ACTIVITY_H
#define SP_COLLECT_CUPTI_ACTIVITY_H

/* `chosen` is the CUPTI setting. After a failure nothing is left enabled. */
const char *sp_cupti_start(const char *chosen, unsigned omitted);

/* Asks for the buffers whose records are all finished. It never waits for the GPU. */
const char *sp_cupti_poll(void);

/* Also takes the unfinished records, which arrive untimed, and gives the host its CUPTI back. */
void sp_cupti_stop(void);
/* Only takes the records: for a process that is ending in the middle of a capture. */
void sp_cupti_salvage(void);

#endif
