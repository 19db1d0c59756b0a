/* Tagged handles, and the lists of graph nodes that several of them hold. */
#include "driver/driver.h"

#include <stdlib.h>
#include <string.h>

void *handle_new(enum tag tag, size_t size)
{
    enum tag *handle = sim_alloc(size);
    *handle = tag;
    return handle;
}

bool handle_is(const void *handle, enum tag tag)
{
    /* A handle of the wrong kind can be any readable address, such as a host function's. */
    enum tag found = TAG_DEAD;
    if ((uintptr_t)handle >= 4096)
        memcpy(&found, handle, sizeof found);
    return found == tag;
}

CUresult handle_check(const void *handle, enum tag tag)
{
    return handle_is(handle, tag) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

/* Freeing is put off so that a stale handle gets an error, yet memory stays bounded. */
void handle_retire(void *handle)
{
    static void *retired[4096];
    static size_t oldest;
    *(enum tag *)handle = TAG_DEAD;
    free(retired[oldest]);
    retired[oldest] = handle;
    oldest = (oldest + 1) % SIM_COUNT(retired);
}

void node_list_add(struct node_list *list, CUgraphNode node)
{
    list->nodes = sim_grow(list->nodes, list->count, sizeof(CUgraphNode));
    list->nodes[list->count++] = node;
}

void node_list_merge(struct node_list *list, const struct node_list *more)
{
    for (size_t i = 0; i < more->count; i++) {
        size_t at = 0;
        while (at < list->count && list->nodes[at] != more->nodes[i])
            at++;
        if (at == list->count)
            node_list_add(list, more->nodes[i]);
    }
}

void node_list_clear(struct node_list *list)
{
    free(list->nodes);
    *list = (struct node_list){0};
}
