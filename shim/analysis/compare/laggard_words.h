/* A hang in words, for the report and for top. All of it is safe for a terminal. */
#ifndef SP_ANALYSIS_COMPARE_LAGGARD_WORDS_H
#define SP_ANALYSIS_COMPARE_LAGGARD_WORDS_H

#include "analysis/compare/laggard.h"

const char *sp_stance_word(enum sp_stance stance);

/* "in cuStreamSynchronize at train.py:50" */
void sp_text_blocking_call(struct sp_text *text, const struct sp_wait *wait);
/* "ncclDevKernel_AllReduce at train.py:48" */
void sp_text_last_collective(struct sp_text *text, const struct sp_wait *wait);
/* What a named rank does, as it goes on after "Rank 3 ". */
void sp_text_stance(struct sp_text *text, const struct sp_waiter *waiter);
/* How far it has got beside the others, as it goes on after "It "; or nothing. */
void sp_text_lag(struct sp_text *text, const struct sp_laggard *laggard,
                 const struct sp_waiter *waiter);
/* Sentences on what the reason leaves open; may be empty. */
const char *sp_laggard_doubt(enum sp_laggard_reason reason);

#endif
