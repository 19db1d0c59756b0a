/* An analysis as JSON, and as text for a terminal. */
#ifndef SP_ANALYSIS_RENDER_H
#define SP_ANALYSIS_RENDER_H

#include "analysis/analysis.h"

enum sp_detail {
    SP_BRIEF, /* of a bounded size, for the ledger */
    SP_FULL,
    SP_EXHAUSTIVE, /* with every row of each table */
};

/* Members, as trace/json.h writes them. */
void sp_analysis_json(const struct sp_analysis *analysis, const struct sp_recording *recording,
                      enum sp_detail detail, struct sp_text *out);
/* The breakdown and the top findings. Each line starts with a newline and an indent. */
void sp_analysis_text(const struct sp_analysis *analysis, struct sp_text *out);

#endif
