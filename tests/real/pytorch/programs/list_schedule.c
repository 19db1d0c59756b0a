/*
 * list_schedule STEPS: for each SCHEDULE value on stdin, prints a letter for each step, first as
 * the selection's arithmetic gives it and then as the plan that runs in a job does.
 */
#include "steps/plan.h"
#include "steps/selection.h"

#include <stdio.h>

/* Idle, warm-up, kept, and the last kept step of a window. */
static const char letters[] = ".wkE";

static struct sp_plan plan;
static uint32_t window;
static bool window_ended;

static void on_end(const struct sp_plan_entry *entry, enum sp_plan_end why, uint64_t ns)
{
    (void)entry, (void)why, (void)ns;
    window_ended = true;
}

static void on_step(void *context, enum sp_phase phase, uint64_t step, const struct sp_moment *at)
{
    (void)context;
    window = sp_plan_step(&plan, phase, step, at->ns, true);
}

static void print_plan(const struct sp_settings *settings, uint64_t steps)
{
    struct sp_counter counter;
    if (!sp_counter_init(&counter, settings, &(struct sp_turn_sink){.begin = on_step}) ||
        !sp_plan_init(&plan, settings, on_end))
        abort();
    enum sp_step_use use = SP_STEP_IDLE;
    /* Only the next step shows that one has ended its window. */
    for (uint64_t turn = 0; turn <= steps; turn++) {
        window_ended = false;
        sp_counter_feed(&counter, &(struct sp_signal){.at = {turn, turn + 1, 0}}, 1);
        if (turn > 0)
            putchar(letters[window_ended ? SP_STEP_ENDS_WINDOW : use]);
        use = sp_plan_need(&plan, &counter).collect ? SP_STEP_WARMS_UP : SP_STEP_IDLE;
        if (window)
            use = SP_STEP_KEPT;
    }
    sp_plan_free(&plan);
    sp_counter_free(&counter);
}

int main(int count, char **arguments)
{
    uint64_t steps = count > 1 ? strtoull(arguments[1], NULL, 10) : 0;
    char entry[256] = SP_SETTING_PREFIX "SCHEDULE=";
    size_t start = strlen(entry);
    while (fgets(entry + start, (int)(sizeof entry - start), stdin)) {
        struct sp_settings settings;
        sp_settings_read(&settings, (char *[]){entry, SP_SETTING_PREFIX "MARKER=launch", NULL});
        if (settings.armed) {
            for (uint64_t step = 1; step <= steps; step++)
                putchar(letters[sp_step_use(&settings, SP_PHASE_LOOP, step)]);
            putchar(' ');
            print_plan(&settings, steps);
        }
        puts(settings.armed ? "" : "refused");
        sp_settings_free(&settings);
    }
    return 0;
}
