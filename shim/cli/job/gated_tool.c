#include "cli/job/gated_tool.h"

#include "base/env.h"
#include "cli/job/variables.h"
#include "cli/message.h"
#include "cli/paths.h"
#include "collect/tool.h"
#include "trace/file.h"
#include "trace/output.h"

/* nsys and ncu agree on the short one, and on doubling a % in its value. */
#define REPORT_FLAG "-o"

static sp_words usage_of(const struct sp_settings *settings)
{
    return sp_split(sp_tool(settings)->gated->usage, " ");
}

bool sp_gated_tool_is_wanted(const struct sp_settings *settings)
{
    const struct sp_gated_tool *gated = sp_tool(settings)->gated;
    return gated && (!gated->is_absent || gated->is_absent());
}

const char *sp_gated_tool_find(const struct sp_settings *settings, sp_remarks *remarks)
{
    const char *name = usage_of(settings).items[0];
    const char *toolkits[] = {sp_env_get("CUDA_HOME"), sp_env_get("CUDA_PATH"), "/usr/local/cuda"};
    const char *path = sp_find_program(name);
    for (size_t i = 0; !path && i < SP_COUNT(toolkits); i++)
        path = toolkits[i] ? sp_find_program(sp_format("%s/bin/%s", toolkits[i], name)) : NULL;
    if (!path)
        sp_remark(remarks, SP_BAD, "Install it, or add its folder to PATH.",
                  "%s is neither on PATH nor in a CUDA toolkit", name);
    return path;
}

static const char *report_path(const struct sp_settings *settings)
{
    /* This also fixes the run's name in our environment, so the job's ledger joins the report. */
    sp_output_configure(settings->output, settings->run);
    int error = sp_output_prepare();
    if (error)
        sp_fail("cannot write to %s: %s. Give a writable folder with --output.",
                sp_shown(sp_output_folder()), sp_error_text(error));
    const char *tool = sp_tool_rows[settings->tool].name;
    return sp_replaced(sp_format("%s/%s.%s", sp_output_folder(), sp_identity()->stem, tool), "%",
                       "%%");
}

static bool has_flag(const sp_words *options, const char *flags)
{
    SP_VEC_EACH (option, options) {
        if (sp_is_choice(flags, sp_entry_name(*option)))
            return true;
    }
    return false;
}

static bool names_report(const struct sp_settings *settings, const sp_words *options)
{
    /* To nsys, --export is a format. */
    return has_flag(options, settings->tool == SP_TOOL_ID_ncu ? REPORT_FLAG "|--export"
                                                              : REPORT_FLAG "|--output");
}

sp_words sp_gated_tool_command(const struct sp_settings *settings, const char *path,
                               const char *user_options)
{
    sp_words words = {0};
    sp_words usage = usage_of(settings);
    sp_words options = sp_split(user_options, " \t\n");
    sp_words_add(&words, path);
    /* The tools refuse a flag that comes twice, so ours gives way, and takes its value along. */
    bool gives_way = false;
    for (size_t i = 1; i < usage.count; i++) {
        if (*usage.items[i] == '-')
            gives_way = has_flag(&options, sp_entry_name(usage.items[i]));
        if (!gives_way)
            sp_words_add(&words, usage.items[i]);
    }
    SP_VEC_EACH (option, &options)
        sp_words_add(&words, *option);
    if (!names_report(settings, &options)) {
        sp_words_add(&words, REPORT_FLAG);
        sp_words_add(&words, report_path(settings));
    }
    return words;
}
