/* Saves taped calls as a trace, and keeps count of the disk that SLOW has used. */
#ifndef SP_WINDOW_SLOW_EVIDENCE_H
#define SP_WINDOW_SLOW_EVIDENCE_H

#include "analysis/passage.h"
#include "base/phase.h"
#include "base/text.h"

struct sp_evidence {
    bool is_hang; /* then the passages are the two parts of one step, with the hang's number */
    enum sp_phase phase;
    struct {
        uint64_t number;
        const struct sp_passage *passage;
    } steps[2]; /* the earlier first */
};

/* Whether QUOTA_MB is used up, which is said once. */
bool sp_evidence_is_over_quota(void);

/*
 * Adds `trace` to the members of a ledger line, with `why` if it is null, and a line that says
 * where it is to `message`. Returns whether it was saved.
 */
bool sp_evidence_save(const struct sp_evidence *evidence, struct sp_text *members,
                      struct sp_text *message);
void sp_evidence_decline(const char *why, struct sp_text *members);

/* The windows of this request count towards the quota. */
void sp_evidence_claim(uint64_t request);
/* Any thread: a window has been written. */
void sp_evidence_note_window(uint64_t request, uint64_t bytes);

#endif
