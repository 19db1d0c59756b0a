#include "cli/flame.h"

#include "trace/read/nesting.h"

#include <inttypes.h>

/* What surrounds a launch: a frame of the recording, or a range of this table. */
struct surround {
    uint32_t frame, range;
};

/* A range, inside another or none. They are numbered from 1, like frames. */
struct range {
    uint32_t outer;
    sp_name name;
};

struct builder {
    struct sp_flame *flame;
    const struct sp_recording *recording;
    SP_VEC(struct range) ranges;
    struct sp_map range_numbers, launches, children;
    uint32_t *frame_nodes, *range_nodes; /* by number; 0 until there is work below */
    bool failed;
};

static uint32_t range_inside(struct builder *builder, uint32_t outer, sp_name name)
{
    uint32_t *number = sp_map_put(&builder->range_numbers, (uint64_t)outer << 32 | name);
    if (number && *number == 0 && SP_VEC_PUSH(&builder->ranges, ((struct range){outer, name})))
        *number = (uint32_t)builder->ranges.count;
    builder->failed |= !number || *number == 0;
    return number ? *number : 0;
}

static uint32_t note_surround(void *context, size_t index, uint32_t outer)
{
    struct builder *builder = context;
    const struct sp_span *span = &builder->recording->spans.items[index];
    if (span->kind != SP_SPAN_CALL)
        return range_inside(builder, outer, span->name);
    if (span->correlation == 0 || (span->stack == 0 && outer == 0))
        return outer;
    struct surround *surround = sp_map_put(&builder->launches, span->correlation);
    if (surround && surround->frame == 0)
        *surround = (struct surround){span->stack, outer};
    builder->failed |= !surround;
    return outer;
}

static uint32_t add_node(struct builder *builder, struct sp_flame_node node)
{
    if (SP_VEC_PUSH(&builder->flame->nodes, node))
        return (uint32_t)builder->flame->nodes.count - 1;
    builder->failed = true;
    return 0;
}

/* The depth of both recursions is bounded, by the reader and by trace/read/nesting.c. */
static uint32_t node_of_frame(struct builder *builder, uint32_t number)
{
    if (number == 0 || builder->frame_nodes[number])
        return builder->frame_nodes[number];
    const struct sp_stack_frame *frame = &builder->recording->frames.items[number - 1];
    struct sp_flame_node node = {.parent = node_of_frame(builder, frame->caller),
                                 .name = frame->function,
                                 .file = frame->file,
                                 .line = frame->line,
                                 .kind = SP_FLAME_FRAME};
    builder->flame->has_python = true;
    return builder->frame_nodes[number] = add_node(builder, node);
}

static uint32_t node_of_range(struct builder *builder, uint32_t number)
{
    if (number == 0 || builder->range_nodes[number])
        return builder->range_nodes[number];
    const struct range *range = &builder->ranges.items[number - 1];
    struct sp_flame_node node = {.parent = node_of_range(builder, range->outer),
                                 .name = range->name,
                                 .kind = SP_FLAME_RANGE};
    return builder->range_nodes[number] = add_node(builder, node);
}

static void add_work(struct builder *builder, const struct sp_span *work)
{
    const struct surround *surround = sp_map_get(&builder->launches, work->correlation);
    uint32_t parent = 0;
    if (surround)
        parent = surround->frame ? node_of_frame(builder, surround->frame)
                                 : node_of_range(builder, surround->range);
    uint32_t *leaf = sp_map_put(&builder->children, (uint64_t)parent << 32 | work->name);
    if (leaf && *leaf == 0)
        *leaf = add_node(builder, (struct sp_flame_node){
                                      .parent = parent, .name = work->name, .kind = SP_FLAME_WORK});
    builder->failed |= !leaf;
    if (builder->failed)
        return;
    struct sp_flame_node *node = &builder->flame->nodes.items[*leaf];
    node->count++;
    node->total_ns = node->self_ns += work->end - work->start;
}

static bool add_all_work(struct builder *builder)
{
    const struct sp_recording *recording = builder->recording;
    add_node(builder, (struct sp_flame_node){.kind = SP_FLAME_ROOT});
    if (!sp_spans_nest(recording->spans.items, recording->spans.count, note_surround, builder))
        return false;
    builder->frame_nodes = calloc(recording->frames.count + 1, sizeof(uint32_t));
    builder->range_nodes = calloc(builder->ranges.count + 1, sizeof(uint32_t));
    if (!builder->frame_nodes || !builder->range_nodes)
        return false;
    SP_VEC_EACH (span, &recording->spans) {
        if (sp_span_is_gpu(span) && !builder->failed)
            add_work(builder, span);
    }
    return !builder->failed;
}

bool sp_flame_build(struct sp_flame *flame, const struct sp_recording *recording)
{
    *flame = (struct sp_flame){0};
    struct builder builder = {.flame = flame,
                              .recording = recording,
                              .range_numbers = SP_MAP_OF(uint32_t),
                              .launches = SP_MAP_OF(struct surround),
                              .children = SP_MAP_OF(uint32_t)};
    bool is_built = add_all_work(&builder);
    for (size_t i = flame->nodes.count; i-- > 1;) {
        const struct sp_flame_node *node = &flame->nodes.items[i];
        flame->nodes.items[node->parent].count += node->count;
        flame->nodes.items[node->parent].total_ns += node->total_ns;
    }
    SP_VEC_FREE(&builder.ranges);
    sp_map_clear(&builder.range_numbers);
    sp_map_clear(&builder.launches);
    sp_map_clear(&builder.children);
    free(builder.frame_nodes);
    free(builder.range_nodes);
    return is_built;
}

void sp_flame_label(const struct sp_flame_node *node, const struct sp_recording *recording,
                    struct sp_text *out)
{
    const char *name = sp_names_text(&recording->names, node->name);
    sp_text_add(out, node->kind == SP_FLAME_ROOT ? "all GPU work" : *name ? name : "(unnamed)");
    if (node->file == 0)
        return;
    const char *file = sp_names_text(&recording->names, node->file);
    const char *slash = strrchr(file, '/');
    sp_text_format(out, " (%s", slash ? slash + 1 : file);
    if (node->line > 0)
        sp_text_format(out, ":%" PRIu32, node->line);
    sp_text_add(out, ")");
}

void sp_flame_free(struct sp_flame *flame)
{
    SP_VEC_FREE(&flame->nodes);
}
