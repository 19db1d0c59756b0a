/* Tagged handles, and the lists of graph nodes that several of them hold. */
#include "driver/driver.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

/* Precedes each handle's object. Listing them all keeps a host's leak checker quiet about those
 * that it never destroys, as it is with NVIDIA's driver. */
struct header {
    LIST_ENTRY(header) link;
};
static LIST_HEAD(, header) all_handles;

void *handle_new(enum tag tag, size_t size)
{
    struct header *header = sim_alloc(sizeof *header + size);
    LIST_INSERT_HEAD(&all_handles, header, link);
    enum tag *handle = (enum tag *)(header + 1);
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
    static struct header *retired[4096];
    static size_t oldest;
    *(enum tag *)handle = TAG_DEAD;
    if (retired[oldest])
        LIST_REMOVE(retired[oldest], link);
    free(retired[oldest]);
    retired[oldest] = (struct header *)handle - 1;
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
