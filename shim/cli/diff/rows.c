/* Pairs the rows and the findings of two sides. */
#include "cli/diff/diff.h"
#include "cli/report/phrases.h"

/* Two runs of one kernel differ by about as much. */
#define NOISE_PERCENT 2

static uint64_t size_of(const struct sp_row_change *change)
{
    return SP_MAX(change->ns[SP_A], change->ns[SP_B]) - SP_MIN(change->ns[SP_A], change->ns[SP_B]);
}

static bool differs_in_time(const struct sp_row_change *change)
{
    return size_of(change) > change->ns[SP_A] / 100 * NOISE_PERCENT;
}

const char *sp_row_change_kind(const struct sp_row_change *change)
{
    if (change->count[SP_A] == 0 || change->count[SP_B] == 0)
        return change->count[SP_A] ? "gone" : "new";
    if (!differs_in_time(change))
        return "count";
    return change->ns[SP_B] > change->ns[SP_A] ? "slower" : "faster";
}

static int by_size(const void *left, const void *right)
{
    const struct sp_row_change *a = left;
    const struct sp_row_change *b = right;
    int order = SP_ORDER(size_of(b), size_of(a));
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->where, b->where);
}

static void add_side(sp_row_changes *changes, struct sp_names *keys, const sp_table *table,
                     enum sp_side_id id)
{
    struct sp_text key = {0};
    SP_VEC_EACH (row, table) {
        sp_text_reset(&key);
        sp_text_format(&key, "%s\n%s", row->name, row->where);
        sp_name number = sp_names_add(keys, sp_text_string(&key));
        if (number == 0)
            sp_out_of_memory();
        if (number > changes->count)
            SP_APPEND(changes, ((struct sp_row_change){.name = row->name, .where = row->where}));
        changes->items[number - 1].count[id] += row->count;
        changes->items[number - 1].ns[id] += row->dur_ns;
    }
    sp_text_free(&key);
}

/* Returns how many rows both sides have. */
static size_t compare_table(struct sp_comparison *comparison, enum sp_table_id table)
{
    sp_row_changes *changes = &comparison->tables[table];
    struct sp_names keys = {0};
    uint64_t steps[SP_SIDES];
    for (enum sp_side_id id = 0; id < SP_SIDES; id++) {
        const struct sp_figures *figures = &comparison->sides[id].member->figures;
        steps[id] = SP_MAX(figures->step_count, 1);
        add_side(changes, &keys, &figures->tables[table], id);
    }
    sp_names_free(&keys);
    size_t kept = 0;
    size_t common = 0;
    SP_VEC_EACH (change, changes) {
        change->ns[SP_A] /= steps[SP_A];
        change->ns[SP_B] /= steps[SP_B];
        common += change->count[SP_A] > 0 && change->count[SP_B] > 0;
        if (differs_in_time(change) ||
            change->count[SP_A] * steps[SP_B] != change->count[SP_B] * steps[SP_A])
            changes->items[kept++] = *change;
    }
    changes->count = kept;
    SP_SORT(changes, by_size);
    return common;
}

bool sp_diff_compare_tables(struct sp_comparison *comparison)
{
    bool is_related = true;
    for (enum sp_table_id table = 0; table < SP_TABLE_COUNT; table++) {
        size_t common = compare_table(comparison, table);
        if (table == SP_TABLE_KERNELS)
            is_related = common > 0 || comparison->tables[table].count == 0;
    }
    return is_related;
}

static void pair_findings(struct sp_comparison *comparison, bool *is_paired, bool by_place)
{
    const sp_report_findings *later = &comparison->sides[SP_B].window->findings;
    SP_VEC_EACH (change, &comparison->findings) {
        for (size_t i = 0; i < later->count && !change->of[SP_B]; i++) {
            const struct sp_report_finding *finding = &later->items[i];
            if (is_paired[i] || strcmp(finding->kind, change->of[SP_A]->kind) != 0 ||
                (by_place && strcmp(finding->where, change->of[SP_A]->where) != 0))
                continue;
            change->of[SP_B] = finding;
            is_paired[i] = true;
        }
    }
}

void sp_diff_compare_findings(struct sp_comparison *comparison)
{
    const sp_report_findings *later = &comparison->sides[SP_B].window->findings;
    bool *is_paired = calloc(later->count + 1, sizeof *is_paired);
    if (!is_paired)
        sp_out_of_memory();
    SP_VEC_EACH (finding, &comparison->sides[SP_A].window->findings)
        SP_APPEND(&comparison->findings, ((struct sp_finding_change){{finding, NULL}}));
    pair_findings(comparison, is_paired, true);
    /* An edit moves the lines below it. */
    pair_findings(comparison, is_paired, false);
    for (size_t i = 0; i < later->count; i++) {
        if (!is_paired[i])
            SP_APPEND(&comparison->findings,
                      ((struct sp_finding_change){{NULL, &later->items[i]}}));
    }
    free(is_paired);
}
