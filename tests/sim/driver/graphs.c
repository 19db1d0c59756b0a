/* Graphs. An executable graph is a private copy of the graph that it was made from. */
#include "driver/driver.h"

#include <stdlib.h>
#include <string.h>

struct CUgraphExec_st {
    enum tag tag;
    uint32_t id;
    unsigned session;
    CUgraph graph;
    CUgraph source;   /* only compared, since it may have been destroyed */
    uint64_t idle_at; /* launches of one executable never overlap */
};

static bool launched;

bool graph_was_launched(void)
{
    return launched;
}

CUresult graph_create(CUgraph *graph)
{
    return STORE(graph, handle_new(TAG_GRAPH, sizeof **graph));
}

CUresult graph_destroy(CUgraph graph)
{
    if (!handle_is(graph, TAG_GRAPH))
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        node_list_clear(&graph->nodes.nodes[i]->dependencies);
        handle_retire(graph->nodes.nodes[i]);
    }
    node_list_clear(&graph->nodes);
    handle_retire(graph);
    return CUDA_SUCCESS;
}

static CUgraphNode append_node(CUgraph graph, const struct operation *operation)
{
    CUgraphNode node = handle_new(TAG_NODE, sizeof *node);
    node->graph = graph;
    node->index = graph->nodes.count;
    node->operation = *operation;
    node_list_add(&graph->nodes, node);
    return node;
}

CUresult graph_add(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count,
                   const struct operation *operation)
{
    if (!node || !handle_is(graph, TAG_GRAPH) || (count && !dependencies))
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++)
        if (!handle_is(dependencies[i], TAG_NODE) || dependencies[i]->graph != graph)
            return CUDA_ERROR_INVALID_VALUE;
    CUgraphNode added = append_node(graph, operation);
    for (size_t i = 0; i < count; i++)
        node_list_add(&added->dependencies, dependencies[i]);
    *node = added; /* last: callers pass one variable as both the result and the dependency */
    return CUDA_SUCCESS;
}

/* The second version of the parameters only adds members at the end. */
const CUDA_KERNEL_NODE_PARAMS *kernel_parameters_widen(CUDA_KERNEL_NODE_PARAMS *wide,
                                                       const CUDA_KERNEL_NODE_PARAMS_v1 *narrow)
{
    return narrow ? memcpy(wide, narrow, sizeof *narrow) : NULL;
}

static CUresult kernel_node_operation(struct operation *operation,
                                      const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    if (!kernel)
        return CUDA_ERROR_INVALID_VALUE;
    CUlaunchConfig config = {kernel->gridDimX,
                             kernel->gridDimY,
                             kernel->gridDimZ,
                             kernel->blockDimX,
                             kernel->blockDimY,
                             kernel->blockDimZ,
                             .sharedMemBytes = kernel->sharedMemBytes};
    return kernel_operation(operation, kernel->func ? kernel->func : (CUfunction)kernel->kern,
                            &config);
}

CUresult graph_add_kernel(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                          size_t count, const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    struct operation operation;
    TRY(kernel_node_operation(&operation, kernel));
    return graph_add(node, graph, dependencies, count, &operation);
}

CUresult graph_add_copy(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                        size_t count, const CUDA_MEMCPY3D *copy)
{
    struct operation operation;
    TRY(copy_operation(&operation, copy));
    return graph_add(node, graph, dependencies, count, &operation);
}

CUresult graph_add_fill(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                        size_t count, const CUDA_MEMSET_NODE_PARAMS *shape)
{
    struct operation operation;
    TRY(fill_operation(&operation, shape));
    return graph_add(node, graph, dependencies, count, &operation);
}

CUresult graph_nodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    if (!handle_is(graph, TAG_GRAPH) || !count)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->nodes.count ? graph->nodes.nodes[i] : NULL;
    if (!nodes || *count > graph->nodes.count)
        *count = graph->nodes.count;
    return CUDA_SUCCESS;
}

/* Appends a copy of `source` whose roots depend on `roots_after`. */
static void append_graph(CUgraph graph, CUgraph source, const struct node_list *roots_after)
{
    size_t offset = graph->nodes.count;
    for (size_t index = 0; index < source->nodes.count; index++) {
        const struct node_list *dependencies = &source->nodes.nodes[index]->dependencies;
        CUgraphNode copy = append_node(graph, &source->nodes.nodes[index]->operation);
        for (size_t i = 0; i < dependencies->count; i++)
            node_list_add(&copy->dependencies,
                          graph->nodes.nodes[offset + dependencies->nodes[i]->index]);
        if (dependencies->count == 0)
            node_list_merge(&copy->dependencies, roots_after);
    }
}

CUresult graph_instantiate(CUgraphExec *executable, CUgraph graph)
{
    static uint32_t executable_count;
    TRY(context_require());
    if (!handle_is(graph, TAG_GRAPH))
        return CUDA_ERROR_INVALID_VALUE;
    TRY(STORE(executable, handle_new(TAG_GRAPH_EXEC, sizeof **executable)));
    (*executable)->id = ++executable_count;
    (*executable)->session = attached_session();
    (*executable)->source = graph;
    TRY(graph_create(&(*executable)->graph));
    append_graph((*executable)->graph, graph, &(struct node_list){0});
    return CUDA_SUCCESS;
}

/* `node` belongs to the graph that the executable was made from, and that graph is not changed. */
CUresult graph_exec_set_kernel(CUgraphExec executable, CUgraphNode node,
                               const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    if (!handle_is(executable, TAG_GRAPH_EXEC) || !handle_is(node, TAG_NODE) ||
        node->graph != executable->source || node->index >= executable->graph->nodes.count ||
        node->operation.work.kind != SIM_WORK_KERNEL)
        return CUDA_ERROR_INVALID_VALUE;
    return kernel_node_operation(&executable->graph->nodes.nodes[node->index]->operation, kernel);
}

CUresult graph_exec_destroy(CUgraphExec executable)
{
    if (!handle_is(executable, TAG_GRAPH_EXEC))
        return CUDA_ERROR_INVALID_VALUE;
    TRY(graph_destroy(executable->graph));
    handle_retire(executable);
    return CUDA_SUCCESS;
}

void graph_run(CUgraphExec executable, CUstream stream, bool as_graph)
{
    const struct node_list *all = &executable->graph->nodes;
    uint64_t *ends = sim_alloc(all->count * sizeof *ends);
    uint64_t graph_start = sim_max(stream_next_start(stream), executable->idle_at);
    uint64_t graph_end = graph_start;
    for (size_t index = 0; index < all->count; index++) {
        CUgraphNode node = all->nodes[index];
        uint64_t start = graph_start;
        for (size_t i = 0; i < node->dependencies.count; i++)
            start = sim_max(start, ends[node->dependencies.nodes[i]->index]);
        if (as_graph) {
            node->operation.work.graph = executable->id;
            node->operation.work.graph_node = (uint64_t)executable->id << 32 | index;
            node->operation.work.graph_session = executable->session;
        }
        ends[index] = operation_run(&node->operation, stream, start);
        graph_end = sim_max(graph_end, ends[index]);
    }
    free(ends);
    executable->idle_at = graph_end + planned_duration(0);
    stream_advance(stream, executable->idle_at);
}

/* Under capture the launch becomes a copy of the nodes, with an empty one to join them. */
static CUresult capture_launch(CUgraphExec executable, CUstream stream)
{
    CUstreamCaptureStatus status;
    CUgraph graph = NULL;
    TRY(capture_describe(stream, &status, NULL, &graph, NULL, NULL, NULL));
    size_t first = graph->nodes.count;
    append_graph(graph, executable->graph, &stream->frontier);
    for (size_t i = first; i < graph->nodes.count; i++)
        node_list_add(&stream->frontier, graph->nodes.nodes[i]);
    return capture_add(stream, &(struct operation){0});
}

CUresult graph_launch(CUgraphExec executable, CUstream stream)
{
    if (!handle_is(executable, TAG_GRAPH_EXEC))
        return CUDA_ERROR_INVALID_VALUE;
    TRY(stream_resolve(&stream));
    stream_await_room(stream);
    TRY(capture_check_use(stream));
    if (stream->capture)
        return capture_launch(executable, stream);
    launched = true;
    log_event("launch", this_thread.call->name, "graph");
    graph_run(executable, stream, true);
    stream_note_queued(stream);
    return CUDA_SUCCESS;
}
