/* What profiling did to the step time: before CUPTI, in the windows, and afterwards. */
#ifndef SP_WINDOW_COST_H
#define SP_WINDOW_COST_H

#include <stdbool.h>
#include <stdint.h>

#define SP_COST_SAMPLES 8
#define SP_USUAL_STEPS 32

enum sp_cost_period {
    SP_COST_BEFORE,
    SP_COST_DURING,
    SP_COST_AFTER,
    SP_COST_PERIODS
};

/* The latest few step times of each period. All zeros is empty. */
struct sp_cost {
    uint64_t count[SP_COST_PERIODS];
    uint64_t ns[SP_COST_PERIODS][SP_COST_SAMPLES];
};

/* The latest steps of one phase that ran with no profiling. All zeros is empty. */
struct sp_usual_steps {
    uint64_t count;
    uint64_t ns[SP_USUAL_STEPS], launches[SP_USUAL_STEPS];
};

static inline void sp_usual_steps_add(struct sp_usual_steps *usual, uint64_t ns, uint64_t launches)
{
    usual->ns[usual->count % SP_USUAL_STEPS] = ns;
    usual->launches[usual->count++ % SP_USUAL_STEPS] = launches;
}

void sp_cost_add(struct sp_cost *cost, enum sp_cost_period period, uint64_t ns);
/* 0 if there are no samples. */
uint64_t sp_cost_median(const struct sp_cost *cost, enum sp_cost_period period);
/* Whether steps are clearly slower afterwards than before, beyond their usual spread. */
bool sp_cost_lingers(const struct sp_cost *cost);

/* Writes the ledger's `overhead` line, and suggests DETACH=always where that could help. */
void sp_cost_report(const struct sp_cost *cost, bool cupti_attached);

#endif
