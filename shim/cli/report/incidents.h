/* Sorts the ranks' `slow` lines into incidents: one slow step, as all ranks saw it. */
#ifndef SP_CLI_REPORT_INCIDENTS_H
#define SP_CLI_REPORT_INCIDENTS_H

#include "cli/report/history.h"

typedef SP_VEC(struct sp_slow_line *) sp_slow_lines;

struct sp_incident {
    sp_slow_lines lines;
    const struct sp_slow_line *chief; /* the longest that is at fault, or else the longest */
};

typedef SP_VEC(struct sp_incident) sp_incidents;

/* For the lines of one role, which has so many processes. Sets their `is_at_fault`. */
sp_incidents sp_incidents_of(sp_slow_lines *lines, size_t processes);

/* From 0, for a wait for the GPU that any rank may have caused, to 2 for the rank's own doing. */
int sp_guilt_of(const char *cause);

static inline uint64_t sp_lost_ns(const struct sp_slow_line *line)
{
    return line->dur_ns - SP_MIN(line->dur_ns, line->usual_ns);
}

#endif
