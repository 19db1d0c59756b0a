#include "hooks/marks.h"

#include "base/glob.h"
#include "base/guest.h"
#include "base/mishap.h"
#include "hooks/call.h"
#include "hooks/capture.h"
#include "hooks/driver.h"
#include "settings/processes.h"
#include "trace/inbox.h"
#include "window/control.h"
#include "window/gate.h"
#include "window/lifecycle.h"
#include "window/seen.h"
#include "window/stepper.h"

#define LONGEST_NAME 1024

/* Per phase. Only the exit from its latest hit counts: an earlier one's step is over. */
static _Atomic uint32_t latest_hit[SP_PHASE_COUNT];
static _Atomic uint64_t started_range[SP_PHASE_COUNT];
static atomic_bool has_started_range[SP_PHASE_COUNT];
static SP_TLS struct {
    const void *domain;
    uint32_t hit;
    uint32_t depth; /* pushes in that domain since the hit, itself included */
} pushed[SP_PHASE_COUNT];

atomic_bool sp_marks_dull_initials[UCHAR_MAX + 1];
/* The same by the last byte, for globs that start with a star. */
static atomic_bool dull_finals[UCHAR_MAX + 1];
SP_TLS struct sp_skipped_pushes sp_marks_skipped;

static bool is_nested(enum sp_phase phase, const void *domain)
{
    return pushed[phase].depth > 0 && pushed[phase].domain == domain;
}

/* Before `pushed` is read or changed. */
static void count_skipped_pushes(void)
{
    for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++) {
        if (is_nested(phase, sp_marks_skipped.domain))
            pushed[phase].depth += sp_marks_skipped.count;
    }
    sp_marks_skipped.count = 0;
}

static void learn(atomic_bool *dull_bytes, const char *byte)
{
    /* Only once, since every thread reads this line of the cache. */
    if (!dull_bytes[(unsigned char)*byte])
        dull_bytes[(unsigned char)*byte] = true;
}

__attribute__((noinline)) static bool no_marker_wants(const char *name, const char *final)
{
    const struct sp_marker_list *markers = &sp_config.markers;
    bool only_matches_matter =
        !sp_has_marker(markers, SP_MARKER_NVTX) || sp_seen_is_closed(SP_SEEN_RANGES);
    if (!only_matches_matter && sp_seen_wants(SP_SEEN_RANGES, name))
        return false;
    bool initial_decides = only_matches_matter;
    bool final_decides = only_matches_matter;
    for (size_t i = 0; i < markers->count; i++) {
        const char *glob = markers->items[i].glob;
        if (markers->items[i].kind != SP_MARKER_NVTX)
            continue;
        if (!glob)
            return false;
        bool may_start = sp_glob_may_match(glob, name);
        bool may_end = sp_glob_may_match(sp_last_byte(glob), final);
        if (may_start && may_end && sp_glob_match(glob, name))
            return false;
        initial_decides = initial_decides && !may_start;
        final_decides = final_decides && !may_end;
    }
    if (initial_decides)
        learn(sp_marks_dull_initials, name);
    if (final_decides)
        learn(dull_finals, final);
    return true;
}

static bool is_dull(const char *name)
{
    const char *final = sp_last_byte(name);
    return atomic_load_explicit(&dull_finals[(unsigned char)*final], memory_order_relaxed) ||
           no_marker_wants(name, final);
}

bool sp_marks_skip(enum sp_event_kind kind, const void *domain, const char *name)
{
    if (!name || sp_thread_inside || sp_marks_are_recorded(sp_state()) || !is_dull(name))
        return false;
    if (kind == SP_EVENT_PUSH && domain != sp_marks_skipped.domain) {
        count_skipped_pushes();
        sp_marks_skipped.domain = domain;
    }
    sp_marks_skipped.count += kind == SP_EVENT_PUSH;
    return true;
}

/* Returns the signal's time, or 0 if memory has run out. */
static uint64_t note(enum sp_signal_kind kind, unsigned phases)
{
    struct sp_ring *ring = sp_journal_ring();
    if (!ring)
        return 0;
    uint64_t ns = sp_ring_enter(ring);
    struct sp_label label = {.id = sp_id_with_match(0, phases), .kind = (uint8_t)kind};
    sp_stepper_note(ring, label, ns, 0);
    sp_ring_leave(ring);
    return ns;
}

static void await_attach(void)
{
    if (sp_state() & SP_RECORDING)
        sp_control_await_attach(sp_capture_is_own());
}

static void pass_gate(void)
{
    /* Any other thread may be running a host function, in which CUDA calls are forbidden. */
    if ((sp_state() & SP_GATING) && sp_thread_gives_work)
        sp_gate_pass(sp_driver_context(), false);
}

/* The bit of the phase whose marker the name matches, or 0. */
static unsigned match(const struct sp_annotation *annotation)
{
    bool is_call = annotation->is_ray_call;
    enum sp_marker_kind kind = is_call ? SP_MARKER_RAY : SP_MARKER_NVTX;
    enum sp_seen_kind seen = is_call ? SP_SEEN_RAY_CALLS : SP_SEEN_RANGES;
    if (!sp_has_marker(&sp_config.markers, kind))
        return 0;
    unsigned phases = sp_marker_match(&sp_config.markers, kind, annotation->name,
                                      is_call ? sp_calls_include : sp_glob_match);
    if (!phases)
        sp_seen_add(seen, annotation->name);
    else if (sp_config.markers.count == 1)
        sp_seen_stop(seen);
    if (!phases || !sp_lifecycle_start())
        return 0;
    /* An actor that never uses CUDA has no first launch at which to be turned away. */
    if (is_call && (sp_state() & SP_FIRST_LAUNCH))
        sp_lifecycle_screen(false);
    return phases;
}

void sp_marks_before(struct sp_annotation *annotation)
{
    if (!annotation->name || sp_thread_inside)
        return;
    struct sp_guest guest = sp_guest_enter();
    sp_thread_inside = true;
    annotation->phases = match(annotation);
    if (annotation->phases) {
        bool is_range = annotation->kind != SP_EVENT_MARK;
        if (is_range)
            annotation->hit = ++latest_hit[__builtin_ctz(annotation->phases)];
        annotation->ns = note(is_range ? SP_SIGNAL_ENTRY : SP_SIGNAL_MARK, annotation->phases);
        pass_gate();
    }
    sp_thread_inside = false;
    sp_guest_leave(&guest);
}

/* Returns whether the call is the exit from that phase's latest hit. */
static bool follow_ranges(const struct sp_annotation *annotation, enum sp_phase phase)
{
    bool is_hit = annotation->phases & 1U << phase;
    bool nested = is_nested(phase, annotation->domain);
    if (annotation->kind == SP_EVENT_POP)
        return nested && --pushed[phase].depth == 0 && pushed[phase].hit == latest_hit[phase];
    if (annotation->kind == SP_EVENT_END)
        return started_range[phase] == annotation->id &&
               atomic_exchange(&has_started_range[phase], false);

    if (is_hit && annotation->kind != SP_EVENT_MARK) {
        started_range[phase] = annotation->id;
        has_started_range[phase] = annotation->kind == SP_EVENT_START;
    }
    if (annotation->kind == SP_EVENT_PUSH && is_hit) {
        pushed[phase].domain = annotation->domain;
        pushed[phase].hit = annotation->hit;
        pushed[phase].depth = 1;
    } else if (annotation->kind == SP_EVENT_PUSH && nested) {
        pushed[phase].depth++;
    }
    return false;
}

static void record(const struct sp_annotation *annotation)
{
    struct sp_ring *ring = sp_marks_are_recorded(sp_state()) ? sp_journal_ring() : NULL;
    if (!ring)
        return;
    uint64_t now = sp_ring_enter(ring);
    /* A hit's range starts exactly with its step. */
    uint64_t ns = annotation->ns ? annotation->ns : now;
    struct sp_event event = {
        .kind = (uint8_t)annotation->kind,
        .op = SP_OP_OTHER,
        .start = ns,
        .end = ns,
        .name = annotation->name ? sp_allocated(strndup(annotation->name, LONGEST_NAME)) : NULL,
        .thread = sp_thread_id(),
        .nvtx = {annotation->domain_name, annotation->id},
    };
    sp_inbox_add(&event, 1);
    sp_ring_leave(ring);
}

void sp_marks_after(const struct sp_annotation *annotation)
{
    if (sp_thread_inside)
        return;
    struct sp_guest guest = sp_guest_enter();
    sp_thread_inside = true;
    record(annotation);
    count_skipped_pushes();
    for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++) {
        /* Not in a child that was forked inside the range. */
        if (follow_ranges(annotation, phase) && sp_lifecycle_is_armed_here()) {
            note(SP_SIGNAL_EXIT, 1U << phase);
            pass_gate();
        }
    }
    /* The best moment to attach: outside any CUDA call. */
    if (annotation->phases)
        await_attach();
    sp_thread_inside = false;
    sp_guest_leave(&guest);
}

static unsigned profiler_phase(void)
{
    return sp_marker_match(&sp_config.markers, SP_MARKER_PROFILER, NULL, NULL);
}

void sp_marks_profiler_starting(void)
{
    if (!profiler_phase())
        return;
    /* CUPTI attaches before the step begins, so this marker needs no warm-up. */
    note(SP_SIGNAL_ENTRY_DUE, profiler_phase());
    await_attach();
}

void sp_marks_profiler_switched(bool started, bool succeeded)
{
    if (succeeded && sp_is_gating(&sp_config))
        sp_gate_overruled(sp_driver_context(), started);
    if (!profiler_phase())
        return;
    if (succeeded)
        note(started ? SP_SIGNAL_ENTRY : SP_SIGNAL_EXIT, profiler_phase());
    else if (started)
        note(SP_SIGNAL_ENTRY_FAILED, profiler_phase());
}
