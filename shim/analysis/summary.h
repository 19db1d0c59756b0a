/* The figures of one window, gathered as its events stream past. */
#ifndef SP_ANALYSIS_SUMMARY_H
#define SP_ANALYSIS_SUMMARY_H

#include "base/intervals.h"
#include "base/map.h"
#include "base/text.h"
#include "trace/event.h"

struct sp_device_time {
    uint32_t device;
    uint64_t first, last, shift_ns;
    struct sp_intervals busy;
};

struct sp_summary {
    /* Set by the caller. */
    uint64_t steps, host_ns;
    uint64_t launches, launches_recorded;
    uint64_t untimed, dropped;
    bool host_only;
    bool host_only_by_choice; /* so a launch with no GPU record is no loss */
    bool without_copies;      /* COLLECT left them out */
    /* Records of unknown number are missing: counts are floors, and idle time is not known. */
    bool is_fragment;
    uint64_t timed_steps; /* of a fragment: those that make up `host_ns` */

    uint64_t kernels, copies, memsets;
    uint64_t kernel_ns;
    SP_VEC(struct sp_device_time) devices;
    struct sp_map by_kernel;
};

void sp_summary_init(struct sp_summary *summary);
void sp_summary_free(struct sp_summary *summary);

/* Takes timed GPU work. */
void sp_summary_add(struct sp_summary *summary, const struct sp_event *work);

/* Launches with no GPU record, or records known to be lost, whichever is more. */
uint64_t sp_summary_lost(const struct sp_summary *summary);

void sp_summary_json(const struct sp_summary *summary, struct sp_text *out);
/* Lines for a terminal, each starting with a newline. */
void sp_summary_report(const struct sp_summary *summary, struct sp_text *out);

#endif
