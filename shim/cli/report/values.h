/* JSON for `report` and `diff`, beyond trace/json.h. */
#ifndef SP_CLI_REPORT_VALUES_H
#define SP_CLI_REPORT_VALUES_H

#include "analysis/compare/attendance.h"
#include "cli/report/figures.h"
#include "cli/words.h"
#include "trace/json.h"
#include "trace/read/json_stream.h"

/* A comma, unless an array or object has just been opened. */
void sp_json_separate(struct sp_text *out);
void sp_json_open_array(struct sp_text *out, const char *key);
/* An element of an array, with its first member. */
void sp_json_open_object(struct sp_text *out, const char *key, uint64_t value);

/* SP_ABSENT and the empty text give null. */
void sp_json_known(struct sp_text *out, const char *key, uint64_t value);
void sp_json_text(struct sp_text *out, const char *key, const char *value);

void sp_json_ranks(struct sp_text *out, const char *key, const sp_rank_list *ranks);
void sp_json_texts(struct sp_text *out, const char *key, const sp_words *texts);
void sp_json_findings(struct sp_text *out, const char *key, const sp_report_findings *findings);

#endif
