#include "cli/launches.h"

#include "base/order.h"
#include "cli/words.h"

struct sp_launches sp_launches_of(const struct sp_recording *recording)
{
    struct sp_launches launches = {recording, SP_MAP_OF(const struct sp_span *)};
    SP_VEC_EACH (span, &recording->spans) {
        if (span->kind != SP_SPAN_CALL || span->correlation == 0)
            continue;
        const struct sp_span **call = sp_map_put(&launches.calls, span->correlation);
        if (!call)
            sp_out_of_memory();
        /* A runtime call shares its id with the driver call inside it. */
        if (!*call || (span->stack && !(*call)->stack))
            *call = span;
    }
    return launches;
}

const struct sp_span *sp_launches_cause(const struct sp_launches *launches,
                                        const struct sp_span *span)
{
    const struct sp_span **call =
        sp_span_is_gpu(span) ? sp_map_get(&launches->calls, span->correlation) : NULL;
    return call ? *call : span;
}

const struct sp_recorded_step *sp_launches_step(const struct sp_launches *launches,
                                                const struct sp_span *span)
{
    const struct sp_recorded_step *steps = launches->recording->steps.items;
    uint64_t ns = sp_launches_cause(launches, span)->start;
    size_t begun = SP_COUNT_UNTIL(steps, launches->recording->steps.count, start, ns);
    return begun > 0 && ns < steps[begun - 1].end ? &steps[begun - 1] : NULL;
}

uint64_t sp_recording_start(const struct sp_recording *recording)
{
    uint64_t start = recording->steps.count ? recording->steps.items[0].start : UINT64_MAX;
    SP_VEC_EACH (span, &recording->spans)
        start = SP_MIN(start, span->start);
    return start;
}
