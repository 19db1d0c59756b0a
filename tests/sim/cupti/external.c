/* External correlation ids, by which torch.profiler ties each CUDA call to its operator. */
#include "cupti/tracer.h"

#define MAX_DEPTH 256

static _Thread_local struct stack {
    uint64_t ids[MAX_DEPTH];
    size_t depth;
} stacks[CUPTI_EXTERNAL_CORRELATION_KIND_SIZE];

CUptiResult cuptiActivityPushExternalCorrelationId(CUpti_ExternalCorrelationKind kind, uint64_t id)
{
    TRY(admit_quietly(__func__));
    if ((size_t)kind >= SIM_COUNT(stacks))
        return CUPTI_ERROR_INVALID_PARAMETER;
    struct stack *stack = &stacks[kind];
    if (stack->depth == MAX_DEPTH)
        return CUPTI_ERROR_OUT_OF_MEMORY;
    stack->ids[stack->depth++] = id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityPopExternalCorrelationId(CUpti_ExternalCorrelationKind kind,
                                                  uint64_t *lastId)
{
    TRY(admit_quietly(__func__));
    if ((size_t)kind >= SIM_COUNT(stacks))
        return CUPTI_ERROR_INVALID_PARAMETER;
    struct stack *stack = &stacks[kind];
    if (stack->depth == 0)
        return CUPTI_ERROR_QUEUE_EMPTY;
    stack->depth--;
    if (lastId)
        *lastId = stack->ids[stack->depth];
    return CUPTI_SUCCESS;
}

void record_external_ids(uint32_t correlation)
{
    if (!(atomic_load(&tracer.kinds) & KIND_BIT(EXTERNAL_CORRELATION)))
        return;
    for (size_t kind = 0; kind < SIM_COUNT(stacks); kind++) {
        const struct stack *stack = &stacks[kind];
        if (stack->depth == 0)
            continue;
        CUpti_ActivityExternalCorrelation record = {
            .kind = CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION,
            .externalKind = (CUpti_ExternalCorrelationKind)kind,
            .externalId = stack->ids[stack->depth - 1],
            .correlationId = correlation,
        };
        buffers_append(&record, 0);
    }
}
