#ifndef SP_COLLECT_CUPTI_SEARCH_H
#define SP_COLLECT_CUPTI_SEARCH_H

#include "base/text.h"

/*
 * A handle on the CUPTI that the process has mapped, else on the one at `chosen` (a file or folder,
 * or NULL), else on one that suits its CUDA. If there is none, NULL, with the reason in `problem`.
 */
void *sp_cupti_search(const char *chosen, struct sp_text *problem);

/* Notes where the environment says that toolkits are. Call it at load, before threads exist. */
void sp_cupti_search_prepare(void);

#endif
