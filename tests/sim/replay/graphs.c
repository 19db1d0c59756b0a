/* Decides which graph each launch runs, and which of them the stream's own captures yield. */
#include "replay/replay.h"

#include <string.h>

bool is_node(const struct work *work)
{
    return work->kernel || work->copy != COPY_NONE;
}

static bool same_node(const struct work *a, const struct work *b)
{
    return a->kernel == b->kernel && memcmp(&a->grid, &b->grid, sizeof a->grid) == 0 &&
           memcmp(&a->block, &b->block, sizeof a->block) == 0 && a->copy == b->copy &&
           a->bytes == b->bytes && a->pageable == b->pageable;
}

static bool runs_graph(const struct call *call, const struct kernel *name,
                       const struct graph *graph)
{
    if (graph->name != name || graph->work_count != call->more_count)
        return false;
    for (size_t i = 0; i < graph->work_count; i++)
        if (!same_node(&graph->work[i], &call->more_work[i]))
            return false;
    return true;
}

static const struct work *skip_to_node(const struct work *work, const struct work *end)
{
    while (work < end && !is_node(work))
        work++;
    return work;
}

/* Whether the calls from `begin` to the end of its capture make exactly the graph's nodes. */
static bool capture_yields(const struct call *begin, const struct graph *graph)
{
    const struct work *end = graph->work + graph->work_count;
    const struct work *node = skip_to_node(graph->work, end);
    for (const struct call *call = begin; call->api->role != ROLE_END_CAPTURE; call++) {
        if (call->api->role == ROLE_GRAPH)
            return false;
        if (!is_node(&call->work))
            continue;
        if (node == end || !same_node(node, &call->work))
            return false;
        node = skip_to_node(node + 1, end);
    }
    return node == end;
}

static void claim_earlier_capture(struct script *script, const struct call *launch)
{
    const struct call *begin = NULL;
    for (struct call *call = script->calls; call < launch; call++) {
        if (call->api->role == ROLE_BEGIN_CAPTURE)
            begin = call;
        if (call->api->role == ROLE_END_CAPTURE && begin && !call->graph &&
            capture_yields(begin, launch->graph)) {
            call->graph = launch->graph;
            call->graph->captured_by_stream = true;
            return;
        }
    }
}

/* Some sources time a graph only as a whole. On a GPU its nodes would give records, so one must. */
static void stand_in_for_unknown_nodes(struct call *call)
{
    const struct work *end = call->more_work + call->more_count;
    if (call->more_count > 0 && skip_to_node(call->more_work, end) == end) {
        call->more_work->copy = COPY_MEMSET;
        call->more_work->bytes = 1;
    }
}

static void assign_graph(struct script *script, struct call *call)
{
    stand_in_for_unknown_nodes(call);
    bool is_launch = call->api->role == ROLE_GRAPH;
    const struct kernel *name = is_launch ? call->work.kernel : NULL;
    struct graph **link = &script->graphs;
    while (*link && !runs_graph(call, name, *link))
        link = &(*link)->next;
    bool is_new = !*link;
    if (is_new) {
        *link = sim_alloc(sizeof **link);
        **link =
            (struct graph){.name = name, .work = call->more_work, .work_count = call->more_count};
    }
    call->graph = *link;
    if (is_new && is_launch)
        claim_earlier_capture(script, call);
}

void find_graphs(struct script *script)
{
    const struct call *open_capture = NULL;
    for (struct call *call = script->calls; call < script->calls + script->call_count; call++) {
        enum role role = call->api->role;
        if (role == ROLE_BEGIN_CAPTURE && open_capture)
            fail(call->line, "the capture begun on line %zu is still open", open_capture->line);
        if (role == ROLE_END_CAPTURE && !open_capture)
            fail(call->line, "no capture is open");
        if (role == ROLE_BEGIN_CAPTURE || role == ROLE_END_CAPTURE)
            open_capture = role == ROLE_BEGIN_CAPTURE ? call : NULL;
        if (role == ROLE_GRAPH || call->more_count)
            assign_graph(script, call);
    }
    if (open_capture)
        fail(open_capture->line, "this capture never ends");
}
