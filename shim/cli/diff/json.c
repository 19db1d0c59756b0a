/* docs/report.md lists the fields. */
#include "base/version.h"
#include "cli/diff/diff.h"
#include "cli/report/values.h"

#include <inttypes.h>

static void add_times(struct sp_text *out, uint64_t a, uint64_t b)
{
    sp_json_open_object(out, "a_ns", a);
    sp_json_number(out, "b_ns", b);
    sp_text_format(out, ",\"change_ns\":%" PRId64, sp_difference(a, b));
}

static void add_side(struct sp_text *out, const char *key, const struct sp_side *side)
{
    sp_json_key(out, key);
    sp_text_format(out, "{\"steps\":%" PRIu64, side->steps);
    sp_json_string(out, "window", side->window->title);
    sp_json_number(out, "ranks", side->ranks);
    sp_json_known(out, "rank", side->member ? side->member->rank : SP_ABSENT);
    sp_json_number(out, "step_ns", side->mean.wall_ns);
    sp_json_known(out, "spread_ns", side->has_spread ? side->spread_ns : SP_ABSENT);
    sp_json_known(out, "usual_ns", side->usual_ns ? side->usual_ns : SP_ABSENT);
    sp_text_add(out, "}");
}

static void add_count(struct sp_text *out, const char *key, uint64_t count,
                      const struct sp_side *side)
{
    sp_json_key(out, key);
    sp_text_fixed(out, count * 1000 / SP_MAX(side->member->figures.step_count, 1), 3);
}

static void add_table(struct sp_text *out, const struct sp_comparison *comparison,
                      enum sp_table_id table)
{
    if (!comparison->sides[SP_A].member) {
        sp_json_string(out, sp_table_key(table), NULL);
        return;
    }
    sp_json_open_array(out, sp_table_key(table));
    SP_VEC_EACH (change, &comparison->tables[table]) {
        add_times(out, change->ns[SP_A], change->ns[SP_B]);
        sp_json_string(out, "change", sp_row_change_kind(change));
        add_count(out, "a_count", change->count[SP_A], &comparison->sides[SP_A]);
        add_count(out, "b_count", change->count[SP_B], &comparison->sides[SP_B]);
        sp_json_string(out, "name", change->name);
        sp_json_text(out, "line", change->where);
        sp_text_add(out, "}");
    }
    sp_text_add(out, "]");
}

static void add_findings(struct sp_text *out, const struct sp_comparison *comparison)
{
    sp_json_open_array(out, "findings");
    SP_VEC_EACH (change, &comparison->findings) {
        const struct sp_report_finding *a = change->of[SP_A];
        const struct sp_report_finding *b = change->of[SP_B];
        const struct sp_report_finding *latest = b ? b : a;
        if (!latest)
            continue;
        add_times(out, a ? a->saving_ns : 0, b ? b->saving_ns : 0);
        sp_json_string(out, "change", a && b ? "still" : a ? "gone" : "new");
        sp_json_string(out, "kind", latest->kind);
        sp_json_text(out, "line", latest->where);
        sp_json_string(out, "headline", latest->headline);
        sp_text_add(out, "}");
    }
    sp_text_add(out, "]");
}

static void add_comparison(struct sp_text *out, const struct sp_comparison *comparison)
{
    const struct sp_breakdown *a = &comparison->sides[SP_A].mean;
    const struct sp_breakdown *b = &comparison->sides[SP_B].mean;
    add_times(out, a->wall_ns, b->wall_ns);
    sp_json_known(out, "spread_ns", comparison->has_spread ? comparison->spread_ns : SP_ABSENT);
    if (comparison->has_spread)
        sp_json_bool(out, "within_spread", comparison->is_within_spread);
    else
        sp_json_string(out, "within_spread", NULL);
    sp_json_bool(out, "over", comparison->is_over);
    add_side(out, "a", &comparison->sides[SP_A]);
    add_side(out, "b", &comparison->sides[SP_B]);
    sp_json_open_array(out, "parts");
    for (enum sp_part part = 0; comparison->has_parts && part < SP_PART_COUNT; part++) {
        add_times(out, a->parts[part], b->parts[part]);
        sp_json_string(out, "name", sp_part_key(part));
        sp_text_add(out, "}");
    }
    sp_text_add(out, "]");
    add_findings(out, comparison);
    for (enum sp_table_id table = 0; table < SP_TABLE_COUNT; table++)
        add_table(out, comparison, table);
    sp_text_add(out, "}");
}

void sp_diff_json(const struct sp_diff *diff, struct sp_text *out)
{
    const char *outcome = diff->doubts.count > 0 ? "undecided"
                          : diff->is_over        ? "failed"
                                                 : "passed";
    sp_text_add(out, "{\"format\":1,\"version\":\"" SP_VERSION "\"");
    sp_json_string(out, "a", diff->reports[SP_A].inputs.title);
    sp_json_string(out, "b", diff->reports[SP_B].inputs.title);
    sp_json_string(out, "fail_over", diff->limit);
    sp_json_string(out, "outcome", diff->limit ? outcome : NULL);
    sp_json_texts(out, "warnings", &diff->doubts);
    sp_json_texts(out, "notes", &diff->notes);
    sp_json_open_array(out, "comparisons");
    SP_VEC_EACH (comparison, &diff->comparisons)
        add_comparison(out, comparison);
    sp_text_add(out, "]}\n");
}
