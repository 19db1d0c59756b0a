#include "analysis/compare/pace.h"

struct sp_pace sp_pace_of(const struct sp_step_analysis *step)
{
    const uint64_t *parts = step->time.parts;
    uint64_t work = parts[SP_PART_COMPUTE] + parts[SP_PART_COMM_OVERLAPPED] + parts[SP_PART_COPY];
    uint64_t busy = work + parts[SP_PART_COMM_EXPOSED];
    return (struct sp_pace){step->time.wall_ns, step->collective_ns, parts[SP_PART_COMM_EXPOSED],
                            work, step->time.wall_ns - SP_MIN(busy, step->time.wall_ns)};
}

struct sp_pace sp_pace_mean(const struct sp_pace *paces, size_t count)
{
    struct sp_pace sum = {0};
    for (const struct sp_pace *pace = paces; pace < paces + count; pace++) {
        sum.wall_ns += pace->wall_ns;
        sum.collective_ns += pace->collective_ns;
        sum.exposed_ns += pace->exposed_ns;
        sum.work_ns += pace->work_ns;
        sum.idle_ns += pace->idle_ns;
    }
    size_t steps = SP_MAX(count, 1);
    return (struct sp_pace){sum.wall_ns / steps, sum.collective_ns / steps, sum.exposed_ns / steps,
                            sum.work_ns / steps, sum.idle_ns / steps};
}
