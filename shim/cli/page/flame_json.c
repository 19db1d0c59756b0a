#include "base/python_path.h"
#include "cli/flame.h"
#include "cli/page/trace_json.h"
#include "cli/report/phrases.h"
#include "cli/report/values.h"

#include <inttypes.h>

/* Beyond this the smallest nodes are left out. Their time stays in their parents. */
#define MOST_NODES 50000

static const char *colour_of(const struct sp_flame_node *node, const struct sp_recording *recording)
{
    const char *name = sp_names_text(&recording->names, node->name);
    bool is_copy = sp_starts_with(name, "Memcpy ") || sp_starts_with(name, "Memset ");
    switch (node->kind) {
    case SP_FLAME_FRAME:
        if (!node->file)
            return sp_look_colour(SP_LOOK_RANGE);
        return sp_python_file_is_users(sp_names_text(&recording->names, node->file)) ? "own"
                                                                                     : "library";
    case SP_FLAME_WORK:
        return sp_look_colour(sp_look_of(is_copy ? SP_SPAN_COPY : SP_SPAN_KERNEL, name));
    case SP_FLAME_RANGE:
        return sp_look_colour(SP_LOOK_RANGE);
    default:
        return sp_look_colour(SP_LOOK_OPERATOR);
    }
}

/* A node has no more time than its parent, so those that reach this still form a tree. */
static uint64_t least_ns(const struct sp_flame *flame)
{
    for (uint64_t least = 0;; least = 2 * least + 1) {
        size_t kept = 0;
        SP_VEC_EACH (node, &flame->nodes)
            kept += node->total_ns >= least;
        if (kept <= MOST_NODES || least == UINT64_MAX)
            return least;
    }
}

void sp_flame_json(const struct sp_recording *recording, struct sp_text *out)
{
    struct sp_flame flame = {0};
    if (!sp_flame_build(&flame, recording))
        sp_out_of_memory();
    uint64_t least = least_ns(&flame);
    SP_VEC(size_t) places = {0}; /* of each node, among those that are kept */
    size_t kept = 0;
    struct sp_text label = {0};

    sp_text_format(out, "{\"has_python\":%s", flame.has_python ? "true" : "false");
    sp_json_open_array(out, "nodes");
    SP_VEC_EACH (node, &flame.nodes) {
        SP_APPEND(&places, kept);
        if (kept > 0 && node->total_ns < least)
            continue;
        sp_text_reset(&label);
        if (kept++ == 0)
            sp_text_add(&label, "All GPU work");
        else
            sp_flame_label(node, recording, &label);
        sp_json_separate(out);
        sp_text_format(out, "[%zu,", places.items[node->parent]);
        sp_page_add_name(out, sp_text_string(&label));
        sp_text_format(out, ",\"%s\",%" PRIu64 ",%" PRIu64 "]", colour_of(node, recording),
                       node->count, node->total_ns);
        out->failed |= label.failed;
    }
    sp_text_add(out, "]}");
    sp_text_free(&label);
    SP_VEC_FREE(&places);
    sp_flame_free(&flame);
}
