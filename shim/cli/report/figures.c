#include "cli/report/figures.h"

#include "cli/report/phrases.h"
#include "trace/read/json_stream.h"

/* Two years. Whatever a damaged file says, the sums and differences of such figures fit. */
#define LARGEST_FIGURE (UINT64_C(1) << 56)
#define MOST_FINDINGS 64

/* The members of any one object: the whole, a step, a finding or a table's row. */
struct item {
    struct sp_text kind, where, headline, evidence, remedy, name, withheld;
    uint64_t gpu_busy_ns, step_count, step, start_ns, wall_ns, host_ns, sync_ns, collectives,
        collective_ns;
    uint64_t saving_ns, count, dur_ns, bytes, gpu_ns;
    uint64_t parts[SP_PART_COUNT];
};

#define FIELD(name, type)                                       \
    {                                                           \
        "/" #name, SP_FIELD_##type, offsetof(struct item, name) \
    }

/* clang-format off */
static const struct sp_json_field fields[] = {
    FIELD(kind, TEXT), FIELD(where, TEXT), FIELD(headline, TEXT), FIELD(evidence, TEXT),
    FIELD(remedy, TEXT), FIELD(name, TEXT), FIELD(withheld, TEXT),
    FIELD(gpu_busy_ns, COUNT), FIELD(step_count, COUNT), FIELD(step, COUNT), FIELD(start_ns, COUNT),
    FIELD(wall_ns, COUNT), FIELD(host_ns, COUNT), FIELD(collectives, COUNT),
    FIELD(collective_ns, COUNT), FIELD(saving_ns, COUNT), FIELD(count, COUNT), FIELD(dur_ns, COUNT),
    FIELD(sync_ns, COUNT), FIELD(bytes, COUNT), FIELD(gpu_ns, COUNT),
#define SP_PART(id, key, label) \
    {"/parts_ns/" key, SP_FIELD_COUNT, offsetof(struct item, parts[SP_PART_##id])},
#include "analysis/parts.def"
    {0},
};
/* clang-format on */

struct reading {
    struct sp_figures *figures;
    bool with_tables, has_total;
    struct item whole, item;
    size_t item_path_length; /* 0 outside an item */
};

const char *sp_table_key(enum sp_table_id table)
{
    static const char *const keys[SP_TABLE_COUNT] = {"kernels", "copies", "syncs", "ranges"};
    return keys[table];
}

static uint64_t figure(uint64_t value)
{
    return value == SP_ABSENT ? 0 : SP_MIN(value, LARGEST_FIGURE);
}

static struct sp_step_analysis step_of(const struct item *item)
{
    struct sp_step_analysis step = {
        .number = figure(item->step),
        .host_ns = figure(item->host_ns),
        .sync_ns = figure(item->sync_ns),
        .time.wall_ns = figure(item->wall_ns),
        .collectives = figure(item->collectives),
        .collective_ns = figure(item->collective_ns),
    };
    for (enum sp_part part = 0; part < SP_PART_COUNT; part++)
        step.time.parts[part] = figure(item->parts[part]);
    return step;
}

static bool is_element(const char *path, const char *array)
{
    return sp_starts_with(path + 1, array) && strcmp(path + 1 + strlen(array), "/#") == 0;
}

static void add_row(sp_table *table, const struct item *item)
{
    struct sp_table_row row = {sp_copy(&item->name), sp_copy(&item->where), figure(item->count),
                               figure(item->dur_ns), figure(item->bytes),   figure(item->gpu_ns)};
    SP_APPEND(table, row);
}

static void end_item(struct reading *reading, const char *path)
{
    struct sp_figures *figures = reading->figures;
    const struct item *item = &reading->item;
    if (strcmp(path, "/total") == 0) {
        figures->total = step_of(item);
        reading->has_total = true;
    } else if (is_element(path, "steps")) {
        if (figures->steps.count == 0 && item->start_ns != SP_ABSENT)
            figures->start_ns = item->start_ns;
        SP_APPEND(&figures->steps, step_of(item));
    } else if (is_element(path, "findings") && figures->findings.count < MOST_FINDINGS) {
        struct sp_report_finding finding = {
            .kind = sp_copy(&item->kind),
            .where = sp_copy(&item->where),
            .headline = sp_copy(&item->headline),
            .evidence = sp_copy(&item->evidence),
            .remedy = sp_copy(&item->remedy),
            .saving_ns = figure(item->saving_ns),
        };
        SP_APPEND(&figures->findings, finding);
    }
    for (enum sp_table_id table = 0; reading->with_tables && table < SP_TABLE_COUNT; table++) {
        if (is_element(path, sp_table_key(table)))
            add_row(&figures->tables[table], item);
    }
}

static bool take_token(void *context, const struct sp_json_token *token)
{
    struct reading *reading = context;
    size_t length = strlen(token->path);
    if (reading->item_path_length == 0 && token->kind == SP_JSON_OBJECT && length > 0) {
        reading->item_path_length = length;
        sp_json_fields_reset(fields, &reading->item);
        return true;
    }
    if (reading->item_path_length == 0)
        return sp_json_fields_take(fields, &reading->whole, token->path, token);
    if (length > reading->item_path_length)
        return sp_json_fields_take(fields, &reading->item, token->path + reading->item_path_length,
                                   token);
    end_item(reading, token->path);
    reading->item_path_length = 0;
    return true;
}

static int by_number(const void *a, const void *b)
{
    return SP_ORDER(((const struct sp_step_analysis *)a)->number,
                    ((const struct sp_step_analysis *)b)->number);
}

bool sp_figures_read(const char *json, bool with_tables, struct sp_figures *figures)
{
    *figures = (struct sp_figures){0};
    struct reading reading = {.figures = figures, .with_tables = with_tables};
    sp_json_fields_reset(fields, &reading.whole);
    struct sp_json_stream stream;
    bool is_read = sp_json_open(&stream, take_token, &reading) &&
                   sp_json_feed(&stream, json, strlen(json)) && stream.ended && reading.has_total &&
                   reading.whole.gpu_busy_ns != SP_ABSENT;
    sp_json_close(&stream);
    figures->gpu_busy_ns = reading.whole.gpu_busy_ns;
    figures->step_count = figure(reading.whole.step_count);
    figures->withheld = sp_copy(&reading.whole.withheld);
    SP_SORT(&figures->steps, by_number);
    sp_json_fields_free(fields, &reading.whole);
    sp_json_fields_free(fields, &reading.item);
    if (!is_read)
        sp_figures_free(figures);
    return is_read;
}

void sp_figures_free(struct sp_figures *figures)
{
    SP_VEC_FREE(&figures->steps);
    SP_VEC_FREE(&figures->findings);
    for (enum sp_table_id table = 0; table < SP_TABLE_COUNT; table++)
        SP_VEC_FREE(&figures->tables[table]);
    *figures = (struct sp_figures){0};
}

struct sp_step_analysis sp_figures_mean(const struct sp_figures *figures)
{
    struct sp_step_analysis mean = figures->total;
    uint64_t steps = SP_MAX(figures->step_count, 1);
    mean.host_ns /= steps;
    mean.sync_ns /= steps;
    mean.collectives /= steps;
    mean.collective_ns /= steps;
    mean.time.wall_ns /= steps;
    for (enum sp_part part = 0; part < SP_PART_COUNT; part++)
        mean.time.parts[part] /= steps;
    return mean;
}
