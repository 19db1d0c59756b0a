/* Reads the ledger in a run's folder, and checks each window that it lists. */
#ifndef LEDGER_H
#define LEDGER_H

#include "truth.h"

/* The lines of that type so far. The ledger may still be growing, or not exist yet. */
int ledger_count(const char *run_folder, const char *type);

/* NULL if the window's ledger line and trace are right, else the first fault. */
const char *ledger_window_complaint(const char *run_folder, const struct truth *truth,
                                    int *kernels_seen);
/* The same from the ledger alone, for a window too long to have a truth. */
const char *ledger_volume_complaint(const char *run_folder, struct steps steps, int least_kernels);

/* Whether FAULTY_STEP has its `slow` line, and the window that follows it has been written. */
bool ledger_has_follow_up(const char *run_folder);
bool ledger_has_hang(const char *run_folder);
/* NULL if the fault's lines and trace are right. The first also gives the follow-up's steps. */
const char *ledger_stall_complaint(const char *run_folder, struct steps *follow_up);
const char *ledger_hang_complaint(const char *run_folder);

#endif
