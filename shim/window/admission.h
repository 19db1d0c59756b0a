/* Whether RANKS and WORKERS select this process. */
#ifndef SP_WINDOW_ADMISSION_H
#define SP_WINDOW_ADMISSION_H

/* Each gives NULL if it is selected, or else why not, for good. The second fixes the identity. */
const char *sp_admission_by_worker(void);
const char *sp_admission_by_rank(void);

#endif
