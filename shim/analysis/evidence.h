/* The measurements behind each kind of finding, as sentences. */
#ifndef SP_ANALYSIS_EVIDENCE_H
#define SP_ANALYSIS_EVIDENCE_H

#include "analysis/study.h"

/* `top` is the largest charge of the finding's cause. */
typedef void sp_evidence(const struct sp_study *study, const struct sp_charge *top,
                         struct sp_text *out);

sp_evidence sp_evidence_of_pause, sp_evidence_of_syncs, sp_evidence_of_pageable_copies,
    sp_evidence_of_tiny_kernels, sp_evidence_of_allocations, sp_evidence_of_collectives,
    sp_evidence_of_throttling;

/* How often the steps made the charge's call at its place. */
uint64_t sp_evidence_count_calls(const struct sp_study *study, const struct sp_charge *charge);

/* `ns` is a total over the steps. 4.20 ms a step */
void sp_text_mean(struct sp_text *out, const struct sp_study *study, uint64_t ns);

#endif
