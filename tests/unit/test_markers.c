#include "steps/counter.h"
#include "steps/kernel_traits.h"
#include "unit.h"

#include <inttypes.h>
#include <stdio.h>

static struct sp_settings settings;
static struct sp_counter counter;
static struct sp_moment now;
static struct sp_text told;

static void read_marker(const char *value)
{
    char entry[128];
    (void)snprintf(entry, sizeof entry, "PROFILE_STEP_MARKER=%s", value);
    sp_settings_read(&settings, (char *[]){"PROFILE_STEP_WATCH=1", entry, NULL});
}

static void on_step(void *context, enum sp_phase phase, uint64_t step, const struct sp_moment *at)
{
    (void)context;
    /* The outlook is still that of the signal before. */
    ck_assert_uint_ge(at->ns, SP_MIN(counter.outlook.settled_ns, now.ns));
    ck_assert(at->ns == now.ns || counter.outlook.reach[phase] >= step);
    sp_text_format(&told, "%s%c%" PRIu64 "@%" PRIu64, told.length ? " " : "", *sp_phase_name(phase),
                   step, at->launch);
}

static void start(const char *marker)
{
    read_marker(marker);
    ck_assert_msg(settings.armed, "%s", sp_text_string(&settings.complaints));
    ck_assert(sp_counter_init(&counter, &settings, &(struct sp_turn_sink){.begin = on_step}));
}

static void stop(void)
{
    sp_counter_free(&counter);
    sp_settings_free(&settings);
    sp_text_free(&told);
    now = (struct sp_moment){0};
}

static void emit(enum sp_signal_kind kind, uint32_t id, uint8_t traits)
{
    now.ns++;
    struct sp_signal signal = {now, id, 0, kind, traits};
    sp_counter_feed(&counter, &signal, 1);
    now.launch += sp_signal_is_launch(&signal);
}

static const struct {
    const char *typed, *meant;
} good_markers[] = {
    {"optimizer", "loop"},
    {"Optimizer : AdamW*", "loop:AdamW*"},
    {"nvtx:a;b=c", "loop:a;b=c"},
    {"nvtx:lr=1,b", "loop:lr=1,b"},
    {"train=nvtx:fit* ; eval=nvtx:valid*;", "eval:valid* train:fit*"},
    {"graph;EVAL=profiler;train=kernel:a::b", "train:a::b loop eval"},
};

START_TEST(markers_are_read)
{
    read_marker(good_markers[_i].typed);
    for (size_t i = 0; i < settings.markers.count; i++) {
        const struct sp_marker *marker = &settings.markers.items[i];
        sp_text_format(&told, "%s%s%s%s", i ? " " : "", sp_phase_name(marker->phase),
                       marker->glob ? ":" : "", marker->glob ? marker->glob : "");
    }
    ck_assert_str_eq(sp_text_string(&told), good_markers[_i].meant);
}

static const struct {
    const char *typed, *cause;
} bad_markers[] = {
    {"optimizer:", "the markers are"},
    {"profiler:x", "the markers are"},
    {"train=", "the markers are"},
    {"test=sync", "the phases are"},
    {"train=sync;test=nvtx:a", "the phases are"},
    {"train=auto", "stand alone"},
    {"sequence;eval=graph", "stand alone"},
    {"train=nvtx:a;train=nvtx:b", "same phase"},
    {"train=nvtx:a;nvtx:b;graph", "same phase"},
    {"train=nvtx:a;eval=nvtx:a", "same calls"},
    {"train=graph;eval=graph", "same calls"},
    {"train=sync:event;eval=sync", "same calls"},
    {"train=launch;eval=nvtx:a", "every launch"},
    {"train=sync;eval=kernel:a", "gives way"},
    {"train=sync, eval=nvtx:a", "semicolon"},
};

START_TEST(bad_markers_are_refused_with_their_cause)
{
    read_marker(bad_markers[_i].typed);
    const char *complaint = sp_text_string(&settings.complaints);
    ck_assert(!settings.armed);
    ck_assert_msg(strstr(complaint, bad_markers[_i].cause), "%s", complaint);
}

static void move_to(enum sp_site_role role, uint16_t step_depth, const char *lines)
{
    struct sp_site_frame frames[8];
    struct sp_site site = {.role = role, .step_depth = step_depth, .frames = frames};
    site.name = step_depth ? "AdamW.step" : NULL;
    for (; lines[site.depth]; site.depth++)
        frames[site.depth] = (struct sp_site_frame){&settings, (uintptr_t)lines[site.depth]};
    const struct sp_site *known = sp_site_find(&site);
    emit(SP_SIGNAL_SITE, (known ? known : sp_site_add(&site))->number, 0);
}

/*
 * Each letter is a launch: o by an optimizer's name, b by a backward kernel's, g of a product, or
 * any other small one. Capitals are from Python sites: Forward, Backward, Update, Other, and in a
 * closure, its own Code and the Model. Then: upload ^, sync |, and an eval range ( ).
 */
static void play(const char *program)
{
    static const uint8_t traits[128] = {
        ['o'] = SP_TRAIT_OPTIMIZER, ['b'] = SP_TRAIT_BACKWARD, ['g'] = SP_TRAIT_SHAPED};
    static const uint8_t kinds[128] = {['^'] = SP_SIGNAL_UPLOAD,
                                       ['|'] = SP_SIGNAL_SYNC_DEVICE,
                                       ['('] = SP_SIGNAL_ENTRY,
                                       [')'] = SP_SIGNAL_EXIT};
    static const struct {
        enum sp_site_role role;
        uint16_t step_depth;
        const char *lines;
    } sites[128] = {
        ['F'] = {SP_SITE_FORWARD, 0, "1"}, ['B'] = {SP_SITE_BACKWARD, 0, "2"},
        ['U'] = {SP_SITE_UPDATE, 1, "3b"}, ['O'] = {SP_SITE_OTHER, 0, "4"},
        ['C'] = {SP_SITE_UPDATE, 1, "3a"}, ['M'] = {SP_SITE_FORWARD, 1, "3ax"},
    };
    unsigned optimizer = sp_marker_match(&settings.markers, SP_MARKER_OPTIMIZER, NULL, NULL);
    for (const unsigned char *at = (const unsigned char *)program; *at; at++) {
        if (sites[*at].lines)
            move_to(sites[*at].role, sites[*at].step_depth, sites[*at].lines);
        unsigned phases = kinds[*at] == SP_SIGNAL_KERNEL ? optimizer : 1U << SP_PHASE_EVAL;
        if (*at != ' ')
            emit(kinds[*at], sp_id_with_match(*at, phases), traits[*at]);
    }
}

static const struct {
    const char *marker, *program, *steps; /* each step with its first launch */
} programs[] = {
    {"optimizer", "xyo xyo xyo z", "l1@0 l2@3 l3@6"},
    {"optimizer", "xono xono", "l1@0 l2@4"},
    {"optimizer", "gxoxo gxoxo", "l1@0 l2@5"},
    {"optimizer", "gbogo ^gbogo g", "l1@0 l2@5"},
    {"optimizer", "FBUOU FBUOU", "l1@0 l2@5"},
    {"optimizer", "FBU FoBOoFBU", "l1@0 l2@3"},
    {"optimizer", "CMCBU CMCBU CMCBU", "l1@0 l2@5 l3@10"},
    {"optimizer", "FB CMCBU FB CMCBU", "l1@0 l2@7"},
    {"optimizer:Adam*", "FBU FBU", "l1@0 l2@3"},
    {"optimizer:SGD*", "FBU FBU", "l1@0"},
    {"train=optimizer;eval=nvtx:v", "(g) gbo ^(g) x(g) gbo gbo (g) x",
     "e1@0 t1@1 e2@4 e3@6 t2@7 t3@10 e4@13"},
    {"train=optimizer;eval=nvtx:v", "gbo (gbo) gbo", "t1@0 e1@3 t2@6"},
    {"train=optimizer;eval=nvtx:v", "FB CMCBU (F) FB CMCBU", "t1@0 e1@7 t2@8"},
    {"train=sync;eval=nvtx:v", "x| (x|)| x||", "t1@0 e1@1 t2@2"},
};

START_TEST(steps_start_where_they_should)
{
    start(programs[_i].marker);
    play(programs[_i].program);
    ck_assert_str_eq(sp_text_string(&told), programs[_i].steps);
}

Suite *unit_suite(void)
{
    TCase *cases = tcase_create("markers");
    tcase_add_checked_fixture(cases, NULL, stop);
    tcase_add_loop_test(cases, markers_are_read, 0, SP_COUNT(good_markers));
    tcase_add_loop_test(cases, bad_markers_are_refused_with_their_cause, 0, SP_COUNT(bad_markers));
    tcase_add_loop_test(cases, steps_start_where_they_should, 0, SP_COUNT(programs));
    Suite *suite = suite_create("markers");
    suite_add_tcase(suite, cases);
    return suite;
}
