#include "analysis/wording.h"

#include "base/kernel_name.h"

#include <inttypes.h>
#include <stdlib.h>

#define TYPICAL_PERCENT 10
/* Steps whose launches differ by more than this from the usual ones did other work. */
#define SAME_WORK_PERCENT 25
#define KEEPING_PACE_PERCENT 80
#define NOTABLE_COST_PERCENT 2

unsigned sp_percent(uint64_t part, uint64_t whole)
{
    return whole ? (unsigned)SP_MIN((double)part * 100 / (double)whole + 0.5, 1e9) : 0;
}

void sp_text_short_kernel_name(struct sp_text *text, const char *demangled, size_t columns)
{
    struct sp_text brief = {0};
    sp_text_function_name(&brief, demangled);
    const char *arguments = strchr(demangled, '<');
    const char *parameters = strrchr(demangled, '>');
    if (arguments && parameters > arguments)
        sp_text_bytes(&brief, arguments, (size_t)(parameters + 1 - arguments));
    sp_text_excerpt(text, sp_text_string(&brief), columns);
    sp_text_free(&brief);
}

void sp_text_size(struct sp_text *text, uint64_t bytes)
{
    static const char *const units[] = {" B", " kB", " MB", " GB", " TB"};
    size_t unit = 0;
    uint64_t scale = 1;
    for (; unit + 1 < SP_COUNT(units) && bytes / scale >= 1000; unit++)
        scale *= 1000;
    int decimals = unit > 0 && bytes / scale < 100;
    sp_text_fixed(text, bytes / (decimals ? scale / 10 : scale), decimals);
    sp_text_add(text, units[unit]);
}

void sp_text_bandwidth(struct sp_text *text, uint64_t bytes, uint64_t ns)
{
    sp_text_size(text, ns ? (uint64_t)SP_MIN((double)bytes * 1e9 / (double)ns, 1e18) : 0);
    sp_text_add(text, "/s");
}

void sp_text_per_step(struct sp_text *text, uint64_t count, uint64_t steps)
{
    if (count % steps == 0 || count >= 10 * steps)
        sp_text_grouped(text, (count + steps / 2) / steps);
    else
        sp_text_fixed(text, SP_MAX((count * 10 + steps / 2) / steps, 1), 1);
    sp_text_add(text, " per step");
}

void sp_text_typical(struct sp_text *text, uint64_t window_ns, uint64_t *other_steps_ns,
                     size_t count)
{
    sp_sort_unsigned(other_steps_ns, count);
    sp_text_typical_of_sorted(text, window_ns, other_steps_ns, count);
}

void sp_text_typical_of_sorted(struct sp_text *text, uint64_t window_ns,
                               const uint64_t *other_steps_ns, size_t count)
{
    if (count < SP_FEWEST_OTHER_STEPS) {
        sp_text_add(text, "too few other steps are known to say whether these are typical");
        return;
    }
    uint64_t usual = other_steps_ns[(count - 1) / 2];
    uint64_t margin = usual / 100 * TYPICAL_PERCENT;
    /* The middle half of the other steps is typical, however widely they spread. */
    uint64_t low = SP_MIN(other_steps_ns[count / 4], usual - margin);
    uint64_t high = SP_MAX(other_steps_ns[(count - 1) * 3 / 4], usual + margin);
    if (window_ns >= low && window_ns <= high)
        sp_text_add(text, "typical of the run: ");
    else
        sp_text_format(text, "not typical of the run, but %u%% %s: ",
                       sp_percent(SP_MAX(window_ns, usual) - SP_MIN(window_ns, usual), usual),
                       window_ns > usual ? "longer" : "shorter");
    sp_text_duration(text, window_ns);
    sp_text_add(text, " a step, against a median of ");
    sp_text_duration(text, usual);
    sp_text_format(text, " in %zu others", count);
}

/* Its steps are then shorter than their GPU work. */
static bool host_runs_ahead(uint64_t host_step_ns, uint64_t gpu_busy_step_ns)
{
    return host_step_ns < gpu_busy_step_ns / 100 * KEEPING_PACE_PERCENT;
}

bool sp_text_why_times_mislead(struct sp_text *text, uint64_t launches, uint64_t usual_launches,
                               size_t other_steps, uint64_t host_ns, uint64_t gpu_busy_ns)
{
    uint64_t difference = SP_MAX(launches, usual_launches) - SP_MIN(launches, usual_launches);
    if (launches > 0 && usual_launches > 0 &&
        difference * 100 > usual_launches * SAME_WORK_PERCENT) {
        sp_text_format(text,
                       "not typical of the run: %" PRIu64 " launches a step, against a median of "
                       "%" PRIu64 " in %zu others, so the cost of profiling is not known",
                       launches, usual_launches, other_steps);
        return true;
    }
    if (!host_runs_ahead(host_ns, gpu_busy_ns))
        return false;
    sp_text_add(text, "typical of the run in its launches; the host ran ahead of the GPU, so its "
                      "step times do not show the cost of profiling");
    return true;
}

static void add_difference(struct sp_text *text, uint64_t ns, uint64_t usual)
{
    sp_text_duration(text, ns - usual);
    sp_text_format(text, " a step (%u%%)", sp_percent(ns - usual, usual));
}

static bool is_slower(uint64_t ns, uint64_t usual)
{
    return ns > usual && sp_percent(ns - usual, usual) >= NOTABLE_COST_PERCENT;
}

void sp_text_cost(struct sp_text *text, uint64_t before_ns, uint64_t during_ns, uint64_t after_ns)
{
    uint64_t usual = before_ns ? before_ns : after_ns;
    if (!usual || !during_ns) {
        sp_text_add(text, "the cost of profiling is not known: too few steps ran without it");
        return;
    }
    if (is_slower(during_ns, usual)) {
        sp_text_add(text, "profiling cost up to ");
        add_difference(text, during_ns, usual);
    } else {
        sp_text_add(text, "profiling had no measurable cost");
    }
    if (before_ns && is_slower(after_ns, before_ns)) {
        sp_text_add(text, "; later steps were longer by ");
        add_difference(text, after_ns, before_ns);
    }
}
