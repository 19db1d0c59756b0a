#include "analysis/render.h"

#include "analysis/wording.h"

#define BRIEF_FINDINGS 3

static void add_breakdown(const struct sp_analysis *analysis, struct sp_text *out)
{
    const struct sp_breakdown *total = &analysis->total;
    sp_text_add(out, "\n  ");
    if (analysis->devices > 1)
        sp_text_format(out, "on GPU %u, the busiest, ", analysis->device);
    sp_text_add(out, "of ");
    sp_text_duration(out, total->wall_ns / analysis->steps.count);
    sp_text_add(out, " a step");
    const char *separator = ": ";
    for (enum sp_part part = 0; part < SP_PART_COUNT; part++) {
        unsigned percent = sp_percent(total->parts[part], total->wall_ns);
        if (percent > 0) {
            sp_text_format(out, "%s%u%% %s", separator, percent, sp_part_label(part));
            separator = "; ";
        }
    }
}

void sp_analysis_text(const struct sp_analysis *analysis, struct sp_text *out)
{
    if (analysis->withheld.length > 0) {
        sp_text_format(out, "\n  no findings or causes of idle time, because %s",
                       analysis->withheld.data);
        return;
    }
    add_breakdown(analysis, out);
    if (analysis->findings.count == 0)
        sp_text_add(out, "\n  no findings");
    for (size_t i = 0; i < SP_MIN(analysis->findings.count, BRIEF_FINDINGS); i++) {
        const struct sp_finding *finding = &analysis->findings.items[i];
        sp_text_format(out, "\n  %zu. %s\n     %s\n     %s", i + 1,
                       sp_text_string(&finding->headline), sp_text_string(&finding->evidence),
                       sp_text_string(&finding->remedy));
    }
}
