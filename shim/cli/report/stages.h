/* The stages of making a report, in their order. */
#ifndef SP_CLI_REPORT_STAGES_H
#define SP_CLI_REPORT_STAGES_H

#include "cli/report/report.h"

/* Lists the processes and windows, and keeps the members of each window that may be detailed. */
void sp_report_read_ledgers(struct sp_report *report);
/* Makes windows of traces that nothing sorts into any, by the ranks and steps that they hold. */
void sp_report_add_loose_traces(struct sp_report *report, const struct sp_input_window *folder);
/* Puts the ranks' lines of SLOW together. */
void sp_report_find_hangs(struct sp_report *report);
void sp_report_find_stalls(struct sp_report *report);
/* Sorts them, drops those that are not wanted, and marks those to detail. */
void sp_report_choose_windows(struct sp_report *report);
/* Adds the traces that no ledger names, and reads those that it must, or `all`. */
void sp_report_read_traces(struct sp_report *report, struct sp_report_window *window, bool all);
/* Finds the missing ranks and the straggler, chooses the rank to show, and merges the findings. */
void sp_report_compare_ranks(struct sp_report *report, struct sp_report_window *window);
/* Puts the straggler into words. `absent` ranks could not be compared. */
void sp_report_word_verdict(struct sp_report_window *window, uint64_t absent);
/* Makes the remedy for exposed collectives agree with what is known of a straggler. */
void sp_report_word_collectives(struct sp_report_window *window);
/* Gives its figures their tables. */
void sp_report_show_member(struct sp_report *report, struct sp_member *member);
/* The same from its trace, whose tables are whole. False if that cannot be read. */
bool sp_report_open_member(struct sp_report *report, const struct sp_report_window *window,
                           struct sp_member *member);
void sp_report_note_window(struct sp_report_window *window);
void sp_report_note_run(struct sp_report *report);

/* Says it on stderr too. */
void sp_report_add_problem(struct sp_report *report, const char *problem);
struct sp_series *sp_report_series(struct sp_report *report, const char *role, const char *phase);
/* Whether the operands and --window allow it. */
bool sp_report_wants(const struct sp_report *report, const struct sp_input_window *window);
/* Adds one process's part to the window's counts. */
void sp_report_count_in(struct sp_report_window *window, bool complete, const char *why,
                        uint64_t step_ns);
/* Rank 3; else its file. */
const char *sp_member_name(const struct sp_member *member);

#endif
