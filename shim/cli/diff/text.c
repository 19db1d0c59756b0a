#include "cli/diff/diff.h"
#include "cli/report/layout.h"
#include "cli/report/phrases.h"
#include "cli/report/stages.h"

#include <inttypes.h>

#define MOST_ROWS 8

static const char *signed_duration(uint64_t a, uint64_t b)
{
    return a == b ? "0" : sp_format("%c%s", b > a ? '+' : '-', sp_duration(b > a ? b - a : a - b));
}

static const char *change_of_step(uint64_t a, uint64_t b)
{
    if (a == b)
        return sp_format("B's step takes as long as A's, %s.", sp_duration(a));
    uint64_t size = b > a ? b - a : a - b;
    struct sp_text percent = {0};
    sp_text_fixed(&percent, sp_percent(size * 10, a), 1);
    return sp_format("B's step is %s %s than A's (%c%s%%): %s against %s.", sp_duration(size),
                     b > a ? "slower" : "faster", b > a ? '+' : '-', sp_keep(&percent),
                     sp_duration(b), sp_duration(a));
}

static void add_step_time(struct sp_text *out, const struct sp_comparison *comparison)
{
    const struct sp_side *a = &comparison->sides[SP_A];
    const struct sp_side *b = &comparison->sides[SP_B];
    const char *spread = " The steps' own spread is not known, so that may be chance.";
    if (comparison->has_spread)
        spread = sp_format(" That is %s the steps' own spread of %s.",
                           comparison->is_within_spread ? "within" : "beyond",
                           sp_duration(comparison->spread_ns));
    sp_layout_heading(out, sp_format("%s%s", change_of_step(a->mean.wall_ns, b->mean.wall_ns),
                                     a->mean.wall_ns == b->mean.wall_ns ? "" : spread));
    if (a->usual_ns > 0 && b->usual_ns > 0)
        sp_layout_paragraph(out, "",
                            sp_format("Outside the windows, the median step takes %s against %s.",
                                      sp_duration(b->usual_ns), sp_duration(a->usual_ns)));
}

static void add_part(struct sp_text *out, const char *label, uint64_t a, uint64_t b)
{
    if (a > 0 || b > 0)
        sp_text_format(out, "  %-26s %9s %9s %9s\n", label, sp_duration(a), sp_duration(b),
                       signed_duration(a, b));
}

static void add_breakdown(struct sp_text *out, const struct sp_comparison *comparison)
{
    const struct sp_breakdown *a = &comparison->sides[SP_A].mean;
    const struct sp_breakdown *b = &comparison->sides[SP_B].mean;
    sp_text_format(out, "\n%-28s %9s %9s %9s\n", "Per step", "A", "B", "change");
    for (enum sp_part part = 0; part < SP_PART_COUNT; part++)
        add_part(out, sp_part_label(part), a->parts[part], b->parts[part]);
    add_part(out, "all", a->wall_ns, b->wall_ns);
}

static void add_findings(struct sp_text *out, const struct sp_comparison *comparison)
{
    if (comparison->findings.count > 0)
        sp_layout_heading(out, "Findings");
    SP_VEC_EACH (change, &comparison->findings) {
        const struct sp_report_finding *a = change->of[SP_A];
        const struct sp_report_finding *b = change->of[SP_B];
        if (a && b)
            sp_layout_paragraph(out, "  still: ",
                                sp_format("%s (%s per step; %s in A)", b->headline,
                                          sp_duration(b->saving_ns), sp_duration(a->saving_ns)));
        else if (a || b)
            sp_layout_paragraph(out, a ? "  gone:  " : "  new:   ", (a ? a : b)->headline);
    }
}

static void add_table(struct sp_text *out, const struct sp_comparison *comparison,
                      enum sp_table_id table)
{
    static const char *const titles[SP_TABLE_COUNT] = {"Kernels", "Copies", "Waits in syncs",
                                                       "Ranges"};
    const sp_row_changes *changes = &comparison->tables[table];
    const struct sp_member *a = comparison->sides[SP_A].member;
    const struct sp_member *b = comparison->sides[SP_B].member;
    if (changes->count == 0)
        return;
    const char *whose =
        comparison->sides[SP_B].ranks > 1 ? sp_format(", on %s", sp_member_name(b)) : "";
    sp_layout_heading(out, sp_format("%s that changed, per step%s", titles[table], whose));
    sp_text_format(out, "  %-6s %9s %13s\n", "", "change", "count A, B");
    for (size_t i = 0; i < SP_MIN(changes->count, MOST_ROWS); i++) {
        const struct sp_row_change *change = &changes->items[i];
        sp_text_format(out, "  %-6s %9s %13s  ", sp_row_change_kind(change),
                       signed_duration(change->ns[SP_A], change->ns[SP_B]),
                       sp_format("%s, %s",
                                 sp_count_per_step(change->count[SP_A], a->figures.step_count),
                                 sp_count_per_step(change->count[SP_B], b->figures.step_count)));
        sp_layout_row_name(out, table, change->name, change->where);
    }
    if (changes->count > MOST_ROWS)
        sp_text_format(out, "  --json has %zu more.\n", changes->count - MOST_ROWS);
}

static const char *describe(const struct sp_report *report, const struct sp_side *side)
{
    const char *ranks = side->ranks > 1 ? sp_format(", %s", sp_counted(side->ranks, "rank")) : "";
    return report->inputs.is_one_file && side->window->is_loose
               ? sp_format("%s, %s", report->inputs.title, sp_counted(side->steps, "step"))
               : sp_format("%s, %s%s", report->inputs.title, side->window->title, ranks);
}

void sp_diff_text(const struct sp_diff *diff, struct sp_text *out)
{
    SP_VEC_EACH (comparison, &diff->comparisons) {
        sp_text_add(out, comparison == diff->comparisons.items ? "" : "\n");
        sp_layout_paragraph(out, "A: ", describe(&diff->reports[SP_A], &comparison->sides[SP_A]));
        sp_layout_paragraph(out, "B: ", describe(&diff->reports[SP_B], &comparison->sides[SP_B]));
        add_step_time(out, comparison);
        add_findings(out, comparison);
        if (comparison->has_parts)
            add_breakdown(out, comparison);
        for (enum sp_table_id table = 0; table < SP_TABLE_COUNT; table++)
            add_table(out, comparison, table);
    }
    sp_text_add(out, diff->doubts.count + diff->notes.count > 0 ? "\n" : "");
    SP_VEC_EACH (doubt, &diff->doubts)
        sp_layout_paragraph(out, "Warning: ", sp_format("%s.", *doubt));
    SP_VEC_EACH (note, &diff->notes)
        sp_layout_paragraph(out, "Note: ", *note);
    if (diff->limit)
        sp_layout_heading(out, sp_diff_outcome(diff));
}
