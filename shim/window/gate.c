#include "window/gate.h"

#include "collect/profiler_api.h"
#include "collect/tool.h"
#include "window/control.h"
#include "window/lifecycle.h"
#include "window/state.h"
#include "window/stepper.h"

#include <pthread.h>

#define MOST_CONTEXTS 64

struct position {
    struct sp_aim aim; /* as it was last carried out */
    /* Where the profiler is on. Only a thread that has a context current can turn it off there. */
    const void *contexts[MOST_CONTEXTS];
    size_t context_count;
    bool covering; /* the latest launch met the profiler on */
};

/* Changed only with the switch claimed. The lock is for readers, and is never held over a call. */
static struct position position;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool failed;

static const struct sp_gated_tool *tool(void)
{
    return sp_tool(&sp_config)->gated;
}

static const char *tool_name(void)
{
    return sp_tool_rows[sp_config.tool].name;
}

void sp_gate_prepare(void)
{
    static atomic_flag prepared = ATOMIC_FLAG_INIT;
    if (tool() && tool()->prepare && !atomic_flag_test_and_set(&prepared))
        tool()->prepare();
}

void sp_gate_introduce(void)
{
    if (!tool())
        return;
    if (tool()->is_absent && tool()->is_absent())
        sp_log(SP_LOG_INFO,
               "%s does not seem to have started this process, so nothing will record its windows. "
               "Run it under: %s",
               tool_name(), tool()->usage);
    else
        sp_log(SP_LOG_INFO,
               "cuProfilerStart and cuProfilerStop will mark each window for %s, which has to be "
               "run as: %s",
               tool_name(), tool()->usage);
    if (sp_markers_back_date(&sp_config.markers))
        sp_log(SP_LOG_INFO,
               "this marker knows of a step only after its start, so %s may get launches from "
               "either side of a window. PROFILE_STEP_MARKER=nvtx:GLOB, sync or kernel:GLOB gives "
               "exact edges",
               tool_name());
}

static size_t index_of(const struct position *at, const void *context)
{
    size_t index = 0;
    while (index < at->context_count && at->contexts[index] != context)
        index++;
    return index;
}

static bool is_on(const struct position *at, const void *context)
{
    return index_of(at, context) < at->context_count;
}

static void forget(struct position *at, const void *context)
{
    size_t index = index_of(at, context);
    if (index < at->context_count)
        at->contexts[index] = at->contexts[--at->context_count];
}

static void start_profiler(struct position *at, const void *context)
{
    if (at->context_count == MOST_CONTEXTS)
        return;
    int error = sp_profiler_api_switch(true);
    if (!error) {
        at->contexts[at->context_count++] = context;
        return;
    }
    failed = true;
    sp_log(SP_LOG_INFO, "%s cannot be started: cuProfilerStart failed with error %d", tool_name(),
           error);
}

static void stop_profiler(struct position *at, const void *context)
{
    forget(at, context);
    int error = sp_profiler_api_switch(false);
    if (error)
        sp_log(SP_LOG_INFO, "%s may go on recording: cuProfilerStop failed with error %d",
               tool_name(), error);
}

static bool is_same_step(struct sp_step_name a, struct sp_step_name b)
{
    return a.number == b.number && (a.number == 0 || a.phase == b.phase);
}

static void show_step(struct position *at, struct sp_step_name step)
{
    if (tool()->show_step && !is_same_step(at->aim.step, step))
        tool()->show_step(step.phase, step.number);
    at->aim.step = step;
}

static void show_window(struct position *at, uint32_t stretch)
{
    if (stretch == 0)
        show_step(at, (struct sp_step_name){0});
    if (tool()->show_window && stretch != at->aim.stretch)
        tool()->show_window(stretch != 0);
    at->aim.stretch = stretch;
}

/* What the tool is shown lies inside the time for which it is on. */
static void switch_profiler(struct position *at, uint32_t stretch, const void *context)
{
    bool closes = at->aim.stretch != 0 && at->aim.stretch != stretch;
    if (closes)
        show_window(at, 0);
    /* Even where it was never started: a tool may go by the process, and not by the context. */
    if (closes || (stretch == 0 && is_on(at, context)))
        stop_profiler(at, context);
    /* Such a tool is then off everywhere. To any other, a second start does nothing. */
    if (stretch != 0 && at->aim.stretch == 0)
        forget(at, context);
    if (stretch != 0 && !is_on(at, context))
        start_profiler(at, context);
    if (is_on(at, context))
        show_window(at, stretch);
}

static bool is_in_place(struct sp_aim aim, const void *context)
{
    pthread_mutex_lock(&lock);
    bool on = aim.stretch != 0;
    bool in_place = position.aim.stretch == aim.stretch && is_on(&position, context) == on &&
                    position.covering == on && is_same_step(position.aim.step, aim.step);
    pthread_mutex_unlock(&lock);
    return in_place;
}

static void commit(const struct position *moved)
{
    pthread_mutex_lock(&lock);
    position = *moved;
    pthread_mutex_unlock(&lock);
}

static struct sp_aim current_aim(bool is_launch, uint64_t *launches)
{
    struct sp_aim aim = sp_stepper_aim(is_launch, launches);
    return failed ? (struct sp_aim){0} : aim;
}

void sp_gate_pass(const void *context, bool is_launch)
{
    uint64_t launches = 0;
    if (!sp_lifecycle_is_selected() || is_in_place(current_aim(is_launch, &launches), context) ||
        !context || !sp_control_claim_switch())
        return;
    sp_gate_prepare();
    /* Again, since another thread may have had the switch, and gone further. */
    uint64_t launches_now = 0;
    struct sp_aim aim = current_aim(is_launch, &launches_now);
    struct position moved = position;
    /* A tool may synchronise the device as it starts or stops, which would void a capture. */
    if (!sp_control_capture_is_open())
        switch_profiler(&moved, aim.stretch, context);
    if (moved.aim.stretch != 0)
        show_step(&moved, aim.step);
    moved.covering = moved.aim.stretch != 0 && is_on(&moved, context);
    commit(&moved);
    sp_stepper_gate_moved(launches, moved.covering, moved.context_count > 0);
    sp_control_release_switch();
}

void sp_gate_overruled(const void *context, bool started)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&said))
        sp_log(SP_LOG_INFO,
               "the program starts or stops the profiler itself, so %s may record more than the "
               "windows, or split one",
               tool_name());
    if (started || !sp_control_claim_switch())
        return;
    /* So that the window's next launch starts it again. */
    struct position moved = position;
    forget(&moved, context);
    moved.covering = false;
    commit(&moved);
    sp_control_release_switch();
}

void sp_gate_finish(void)
{
    if (!tool() || !sp_control_claim_switch())
        return;
    struct position moved = position;
    show_window(&moved, 0);
    commit(&moved);
    sp_control_release_switch();
}
