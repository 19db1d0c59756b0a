/* Reads the ledger in a run's folder, and checks each window that it lists. */
#ifndef LEDGER_H
#define LEDGER_H

#include "truth.h"

/* The lines of that type so far. The ledger may still be growing, or not exist yet. */
int ledger_count(const char *run_folder, const char *type);

/* NULL if the window's ledger line and trace are right, else the first fault. */
const char *ledger_window_complaint(const char *run_folder, const struct truth *truth,
                                    int *kernels_seen);

#endif
