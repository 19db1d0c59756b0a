/* TOOL=ncu: Nsight Compute. */
#include "collect/tool.h"

static const struct sp_gated_tool gated = {.usage = "ncu --profile-from-start off"};

const struct sp_tool sp_tool_ncu = {.gated = &gated};
