#include "settings/marker.h"

#include "base/mishap.h"
#include "settings/scan.h"

#include <stdlib.h>
#include <string.h>

#define BY_PHASE "train=nvtx:fit*;eval=nvtx:val*"

enum glob_use {
    NO_GLOB,
    OPTIONAL_GLOB,
    NEEDED_GLOB
};

static const struct {
    const char *word, *keyword;
    enum glob_use glob;
    enum sp_marker_style style;
    const char *meaning;
} forms[SP_MARKER_KINDS] = {
    {"auto", NULL, NO_GLOB, SP_FINDS_STEPS, "is one turn of the main loop"},
    {"sequence", NULL, NO_GLOB, SP_FINDS_STEPS, "is one prefill with its decode passes"},
    {"optimizer", NULL, OPTIONAL_GLOB, SP_ENDS_STEP, "ends after the launches of an optimizer"},
    {"sync", NULL, NO_GLOB, SP_ENDS_STEP, "ends at a host sync"},
    {"sync", "device", NO_GLOB, SP_ENDS_STEP, "ends at a device sync"},
    {"sync", "stream", NO_GLOB, SP_ENDS_STEP, "ends at a stream sync"},
    {"sync", "event", NO_GLOB, SP_ENDS_STEP, "ends at an event sync"},
    {"kernel", NULL, NEEDED_GLOB, SP_STARTS_STEP, "starts at a run of kernels"},
    {"graph", NULL, NO_GLOB, SP_STARTS_STEP, "starts at a graph launch"},
    {"launch", NULL, NO_GLOB, SP_STARTS_STEP, "starts at a launch"},
    {"nvtx", NULL, NEEDED_GLOB, SP_ENCLOSES_STEP, "starts at an NVTX range or mark"},
    {"ray", NULL, NEEDED_GLOB, SP_ENCLOSES_STEP, "starts at a call of a Ray method"},
    {"profiler", NULL, NO_GLOB, SP_ENCLOSES_STEP, "starts at the program's cudaProfilerStart"},
};

const char *sp_marker_meaning(const struct sp_marker *marker)
{
    return forms[marker->kind].meaning;
}

void sp_text_marker_forms(struct sp_text *text)
{
    for (size_t kind = 0; kind < SP_MARKER_KINDS; kind++) {
        const char *word = forms[kind].word;
        const char *keyword = forms[kind].glob == NO_GLOB ? forms[kind].keyword : "GLOB";
        sp_text_add(text, kind > 0 ? "|" : "");
        if (forms[kind].glob == OPTIONAL_GLOB)
            sp_text_format(text, "%s|", word);
        sp_text_format(text, "%s%s%s", word, keyword ? ":" : "", keyword ? keyword : "");
    }
}

static const char *parse_form(const char *value, struct sp_marker *marker)
{
    for (marker->kind = 0; marker->kind < SP_MARKER_KINDS; marker->kind++) {
        const char *keyword = forms[marker->kind].keyword;
        enum glob_use glob = forms[marker->kind].glob;
        const char *at = value;
        if (!sp_take(&at, forms[marker->kind].word) ||
            (keyword && !(sp_take(&at, ":") && sp_take(&at, keyword))))
            continue;
        if (*at == '\0' && glob != NEEDED_GLOB)
            return NULL;
        if (glob != NO_GLOB && sp_take(&at, ":") && *at != '\0') {
            marker->glob = at;
            return NULL;
        }
    }
    return "the markers are auto, sequence, optimizer[:GLOB], sync[:device|stream|event], "
           "kernel:GLOB, graph, launch, nvtx:GLOB, ray:GLOB and profiler";
}

static bool take_phase(const char **at, enum sp_phase *phase)
{
    for (enum sp_phase named = 0; named < SP_PHASE_COUNT; named++) {
        if (sp_take_key(at, sp_phase_name(named))) {
            *phase = named;
            return true;
        }
    }
    return false;
}

static bool starts_with_phase(const char *text)
{
    enum sp_phase phase;
    return take_phase(&text, &phase);
}

static bool has_phase_after(const char *text, char separator)
{
    for (; *text; text++) {
        if (*text == separator && starts_with_phase(text + 1))
            return true;
    }
    return false;
}

static size_t literal_length(const char *glob)
{
    size_t length = 0;
    for (; glob && *glob; glob++)
        length += *glob != '*' && *glob != '?';
    return length;
}

static bool take_the_same_hits(const struct sp_marker *a, const struct sp_marker *b)
{
    if (a->kind == b->kind)
        return a->glob && b->glob ? strcmp(a->glob, b->glob) == 0 : a->glob == b->glob;
    return sp_marker_is_sync(a->kind) && sp_marker_is_sync(b->kind) &&
           (a->kind == SP_MARKER_SYNC || b->kind == SP_MARKER_SYNC);
}

static const char *insert(struct sp_marker_list *list, struct sp_marker marker)
{
    if (list->phases & 1U << marker.phase)
        return "two of the markers count the same phase; name each, as in " BY_PHASE;
    size_t at = list->count;
    for (size_t i = 0; i < list->count; i++) {
        if (take_the_same_hits(&list->items[i], &marker))
            return "two of the phases would count the same calls";
    }
    for (; at > 0 && literal_length(list->items[at - 1].glob) < literal_length(marker.glob); at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = marker;
    list->count++;

    enum sp_marker_style style = forms[marker.kind].style;
    unsigned phases = style == SP_FINDS_STEPS ? (1U << SP_PHASE_COUNT) - 1 : 1U << marker.phase;
    list->kinds |= 1U << marker.kind;
    list->phases |= phases;
    list->by_style[style] |= phases;
    return NULL;
}

static const char *add_marker(struct sp_marker_list *list, const char *value, bool by_phase)
{
    struct sp_marker marker = {.phase = SP_PHASE_LOOP};
    if (!take_phase(&value, &marker.phase) && value[strcspn(value, "=:")] == '=')
        return "the phases are train, eval and loop";
    const char *problem = parse_form(value, &marker);
    if (problem)
        return problem;
    if (by_phase && forms[marker.kind].style == SP_FINDS_STEPS)
        return "auto and sequence find the phases themselves, so they stand alone, with no phase";
    return insert(list, marker);
}

static const char *check_combination(const struct sp_marker_list *list)
{
    if (list->count > 1 && sp_has_marker(list, SP_MARKER_LAUNCH))
        return "with launch, every launch starts a step, which leaves none for another phase";
    if (list->by_style[SP_ENDS_STEP] && list->by_style[SP_STARTS_STEP])
        return "kernel: and graph only start a step, and sync and optimizer only end one, so "
               "nothing would show where one phase gives way to the other. Either pair can be "
               "combined with nvtx:";
    return NULL;
}

static void trim_end(char *text)
{
    for (size_t length = strlen(text); length > 0 && strchr(" \t", text[length - 1]);)
        text[--length] = '\0';
}

static const char *fill(struct sp_marker_list *list, const char *value)
{
    if (has_phase_after(value, ','))
        return "a semicolon goes between the phases, as in '" BY_PHASE "'";
    list->text = sp_allocated(strdup(value));
    if (!list->text)
        return "out of memory";
    /* A lone marker's glob may hold a semicolon. */
    if (!starts_with_phase(value) && !has_phase_after(value, ';'))
        return add_marker(list, list->text, false);

    for (char *rest = list->text, *part; (part = strsep(&rest, ";"));) {
        trim_end(part);
        const char *problem = *part ? add_marker(list, part, true) : NULL;
        if (problem)
            return problem;
    }
    return check_combination(list);
}

const char *sp_parse_markers(const char *value, struct sp_marker_list *list)
{
    sp_marker_list_free(list);
    const char *problem = fill(list, value);
    if (problem)
        sp_marker_list_free(list);
    return problem;
}

void sp_marker_list_free(struct sp_marker_list *list)
{
    free(list->text);
    memset(list, 0, sizeof *list);
}

unsigned sp_marker_match(const struct sp_marker_list *list, enum sp_marker_kind kind,
                         const char *name, bool (*matches)(const char *glob, const char *name))
{
    for (const struct sp_marker *marker = list->items; marker < list->items + list->count;
         marker++) {
        if (marker->kind == kind && (!marker->glob || (name && matches(marker->glob, name))))
            return 1U << marker->phase;
    }
    return 0;
}
