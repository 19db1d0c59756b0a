/* TOOL=host. The hooks record calls for every trace, so it has nothing to add. */
#include "collect/tool.h"

const struct sp_tool sp_tool_host = {.recorder = NULL};
