/* What a check found. doctor prints them all; the other subcommands, only the bad ones. */
#ifndef SP_CLI_FINDINGS_H
#define SP_CLI_FINDINGS_H

#include "base/compiler.h"
#include "base/vec.h"

enum sp_verdict {
    SP_GOOD,
    SP_SKIPPED,
    SP_DOUBTFUL,
    SP_BAD,
};

struct sp_finding {
    enum sp_verdict verdict;
    const char *text;   /* a phrase, with no full stop */
    const char *remedy; /* sentences; NULL only if there is nothing to mend */
};

typedef SP_VEC(struct sp_finding) sp_findings;

SP_PRINTF(4)
void sp_find(sp_findings *findings, enum sp_verdict verdict, const char *remedy, const char *format,
             ...);

/* Warns of each doubtful finding. Then, if any is bad, says so and ends the process. */
void sp_findings_enforce(const sp_findings *findings);
/* Warns of the bad ones too. */
void sp_findings_warn(const sp_findings *findings);

#endif
