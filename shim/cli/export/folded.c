/* Folded stacks: frames parted by semicolons, a space, and nanoseconds of GPU time. */
#include "cli/export/export.h"
#include "cli/flame.h"

#include <inttypes.h>

#define DIGITS "0123456789."

/* flamegraph.pl would take the 3 of "layer 3" at the end of a stack for a second count. */
static void join_final_number(struct sp_text *out, size_t from)
{
    char *space = memrchr(out->data + from, ' ', out->length - from);
    if (space && space[1 + strspn(space + 1, DIGITS)] == '\0')
        *space = '_';
}

static void add_frame(struct sp_text *out, const char *label, bool is_last)
{
    size_t from = out->length;
    sp_text_excerpt(out, label, SIZE_MAX);
    if (out->length == from)
        return;
    for (char *at = out->data + from; (at = strchr(at, ';'));)
        *at = ':';
    if (is_last)
        join_final_number(out, from);
    sp_text_add(out, is_last ? " " : ";");
}

static void add_path(struct sp_text *out, const struct sp_flame *flame, uint32_t index,
                     const struct sp_recording *recording, struct sp_text *label)
{
    const struct sp_flame_node *node = &flame->nodes.items[index];
    if (node->parent != 0)
        add_path(out, flame, node->parent, recording, label);
    sp_text_reset(label);
    sp_flame_label(node, recording, label);
    out->failed |= label->failed;
    add_frame(out, sp_text_string(label), node->kind == SP_FLAME_WORK);
}

static void add_stacks(struct sp_export *export, struct sp_recording *recording)
{
    struct sp_flame flame;
    if (!sp_flame_build(&flame, recording))
        sp_out_of_memory();
    struct sp_text *out = &export->text;
    struct sp_text label = {0};
    for (uint32_t i = 1; i < flame.nodes.count; i++) {
        if (flame.nodes.items[i].self_ns == 0)
            continue;
        if (export->file && recording->rank != SP_NO_RANK)
            sp_text_format(out, "rank %" PRIu64 ";", recording->rank);
        else if (export->file)
            add_frame(out, export->file, false);
        add_path(out, &flame, i, recording, &label);
        sp_text_number(out, flame.nodes.items[i].self_ns);
        sp_text_add(out, "\n");
        sp_export_drain_if_long(export);
    }
    sp_text_free(&label);
    sp_flame_free(&flame);
}

const struct sp_exporter sp_export_folded = {.add = add_stacks, .needs_gpu_work = true};
