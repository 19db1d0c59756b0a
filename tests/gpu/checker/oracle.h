/* Holds a trace to torch.profiler's trace of the same steps. */
#ifndef ORACLE_H
#define ORACLE_H

#include "json.h"

/* NULL if both hold the same kernels, grids and blocks in the same order, else the first fault. */
const char *oracle_complaint(const struct json *trace, const char *reference_path);

#endif
