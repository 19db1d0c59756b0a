/* What a check found. doctor prints them all; the other subcommands, only the bad ones. */
#ifndef SP_CLI_REMARKS_H
#define SP_CLI_REMARKS_H

#include "base/compiler.h"
#include "base/vec.h"

enum sp_verdict {
    SP_GOOD,
    SP_SKIPPED,
    SP_DOUBTFUL,
    SP_BAD,
};

struct sp_remark {
    enum sp_verdict verdict;
    const char *text;   /* a phrase, with no full stop */
    const char *remedy; /* sentences; NULL only if there is nothing to mend */
};

typedef SP_VEC(struct sp_remark) sp_remarks;

SP_PRINTF(4)
void sp_remark(sp_remarks *remarks, enum sp_verdict verdict, const char *remedy, const char *format,
               ...);

/* Warns of each doubtful remark. Then, if any is bad, says so and ends the process. */
void sp_remarks_enforce(const sp_remarks *remarks);
/* Warns of the bad ones too. */
void sp_remarks_warn(const sp_remarks *remarks);

#endif
