#include "steps/frames/visits.h"

#include "base/compiler.h"
#include "steps/kernel_traits.h"

/* A graph may be a whole model. */
#define GRAPH_EFFORT (1U << 16)

static void add_visit(struct sp_visits *visits, const struct sp_signal *signal,
                      const struct sp_site *site, enum sp_visit_kind kind)
{
    visits->kept[visits->end++ % SP_KEPT_VISITS] = (struct sp_visit){
        signal->at, visits->effort, (uint16_t)site->number, (uint8_t)signal->thread, kind};
    visits->in_backward = kind == SP_VISIT_BACKWARD;
}

/* No hook sees which graph a capture becomes, but programs run them in the order of capture. */
static uint8_t graph_traits(struct sp_visits *visits, uint32_t id)
{
    for (size_t i = 0; i < SP_MIN(visits->graph_count, SP_KNOWN_GRAPHS); i++) {
        if (visits->graphs[i].id == id)
            return visits->graphs[i].traits;
    }
    struct sp_known_graph graph = {id, (uint8_t)visits->unclaimed};
    visits->unclaimed >>= 8;
    if (graph.traits || visits->graph_count < SP_KNOWN_GRAPHS / 2)
        visits->graphs[visits->graph_count++ % SP_KNOWN_GRAPHS] = graph;
    return graph.traits;
}

static void take_capture(struct sp_visits *visits, const struct sp_signal *signal)
{
    if (!signal->traits)
        return;
    unsigned shift = 0;
    while (shift < 56 && visits->unclaimed >> shift)
        shift += 8;
    visits->unclaimed |= (uint64_t)signal->traits << shift;
    add_visit(visits, signal, sp_site(SP_SITE_OTHER), SP_VISIT_CAPTURE);
}

static void take_graph(struct sp_visits *visits, struct sp_visitor *visitor,
                       const struct sp_signal *signal)
{
    if (visitor->has_graph && visitor->graph == signal->id)
        add_visit(visits, signal, visitor->site, SP_VISIT_AGAIN);
    visitor->graph = signal->id;
    visitor->has_graph = true;
    visits->effort.products += GRAPH_EFFORT;
    visits->effort.forward += GRAPH_EFFORT;
    uint8_t traits = visitor->site->role == SP_SITE_OTHER ? graph_traits(visits, signal->id) : 0;
    if (traits & SP_TRAIT_BACKWARD)
        add_visit(visits, signal, visitor->site, SP_VISIT_BACKWARD);
    if (traits & SP_TRAIT_OPTIMIZER)
        add_visit(visits, signal, visitor->site, SP_VISIT_UPDATE);
}

static void take_launch(struct sp_visits *visits, struct sp_visitor *visitor,
                        const struct sp_signal *signal)
{
    const struct sp_site *site = visitor->site;
    /* Before PyTorch named its autograd threads, they were only threads without frames. */
    if (site->depth == 0 && (signal->traits & SP_TRAIT_BACKWARD))
        site = visitor->site = sp_site(SP_SITE_BACKWARD);

    if (site->role == SP_SITE_BACKWARD) {
        if (!visits->in_backward)
            add_visit(visits, signal, site, SP_VISIT_BACKWARD);
        visits->effort.backward++;
    } else if (site->role == SP_SITE_UPDATE) {
        /* A thread that does nothing but update never moves. */
        if (visits->in_backward)
            add_visit(visits, signal, site, SP_VISIT_MOVE);
    } else if (signal->kind == SP_SIGNAL_GRAPH) {
        take_graph(visits, visitor, signal);
    } else {
        visits->effort.products += (signal->traits & SP_TRAIT_SHAPED) != 0;
        visits->effort.forward += site->role == SP_SITE_FORWARD;
    }
}

/*
 * Takes the kernels with which a thread goes on at its site, straight after one of them. None can
 * make a visit, so they are only counted. Returns how many there are.
 */
static size_t take_more_kernels(struct sp_visits *visits, const struct sp_site *site,
                                const struct sp_signal *first, const struct sp_signal *end)
{
    if (site->depth == 0 && site->role != SP_SITE_BACKWARD)
        return 0;
    const struct sp_signal *signal = first;
    uint16_t thread = first[-1].thread;
    uint32_t shaped = 0;
    for (; signal != end && signal->kind == SP_SIGNAL_KERNEL && signal->thread == thread; signal++)
        shaped += signal->traits & SP_TRAIT_SHAPED;
    uint32_t count = (uint32_t)(signal - first);
    if (site->role == SP_SITE_BACKWARD)
        visits->effort.backward += count;
    else if (site->role != SP_SITE_UPDATE)
        visits->effort.products += shaped / SP_TRAIT_SHAPED;
    if (site->role == SP_SITE_FORWARD)
        visits->effort.forward += count;
    return count;
}

size_t sp_visits_feed(struct sp_visits *visits, const struct sp_signal *signals, size_t count)
{
    uint64_t end = visits->end;
    size_t taken = 0;
    while (taken < count && visits->end == end) {
        const struct sp_signal *signal = &signals[taken++];
        struct sp_visitor *visitor = &visits->visitors[signal->thread % SP_VISITING_THREADS];
        if (sp_signal_is_launch(signal) && visitor->site) {
            take_launch(visits, visitor, signal);
            if (visits->end == end)
                taken += take_more_kernels(visits, visitor->site, signal + 1, signals + count);
        } else if (signal->kind == SP_SIGNAL_SITE) {
            *visitor = (struct sp_visitor){.site = sp_site(signal->id)};
            if (visitor->site->depth > 0 || visitor->site->role == SP_SITE_UPDATE)
                add_visit(visits, signal, visitor->site, SP_VISIT_MOVE);
        } else if (signal->kind == SP_SIGNAL_CAPTURED) {
            take_capture(visits, signal);
        }
    }
    if (taken > 0) {
        visits->now = signals[taken - 1].at;
        visits->now.launch += sp_signal_is_launch(&signals[taken - 1]);
    }
    return taken;
}
