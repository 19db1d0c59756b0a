#include "collect/tool.h"

#define SP_TOOL(name, ...) extern SP_HIDDEN const struct sp_tool sp_tool_##name;
#include "settings/tools.def"

const struct sp_tool *sp_tool(const struct sp_settings *settings)
{
    static const struct sp_tool *const tools[] = {
#define SP_TOOL(name, ...) &sp_tool_##name,
#include "settings/tools.def"
    };
    return tools[settings->tool];
}
