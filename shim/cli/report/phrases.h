/* Figures as words, for messages that are put together with sp_format(). Never freed. */
#ifndef SP_CLI_REPORT_PHRASES_H
#define SP_CLI_REPORT_PHRASES_H

#include "analysis/compare/attendance.h"
#include "analysis/wording.h"
#include "base/order.h"
#include "cli/words.h"

/* SP_VEC_PUSH(), where running out of memory ends the process. */
#define SP_APPEND(vec, item) (SP_VEC_PUSH(vec, item) ? (void)0 : sp_out_of_memory())

/* qsort() must not be given the NULL of an empty array. */
#define SP_SORT(vec, order) \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, SP_VEC_ITEM(vec), order) : (void)0)

const char *sp_copy(const struct sp_text *text);
/* 12.5 ms */
const char *sp_duration(uint64_t ns);
/* 1 step; 1,200 steps */
const char *sp_counted(uint64_t count, const char *noun);
const char *sp_ranks_phrase(const sp_rank_list *ranks);
/* step 7; steps 7 to 9 */
const char *sp_steps_phrase(uint64_t first, uint64_t last);
/* A mean of `total` over `steps`: 12, or 0.3. */
const char *sp_count_per_step(uint64_t total, uint64_t steps);

#endif
