#include "cli/page/page.h"

#include "cli/load.h"
#include "cli/meter.h"
#include "cli/page/trace_json.h"
#include "cli/report/phrases.h"
#include "cli/report/values.h"

#define DATA_MARK "@DATA@\n"
/* A span costs about 25 bytes in the file, and only the trace on show is parsed. */
#define MOST_SPANS_PER_TRACE 400000
#define MOST_SPANS 1600000
#define MOST_TRACES 24
#define MOST_CHOSEN_RANKS 8

/* What scripts/bundle-page made of this folder. */
extern const char sp_page_bundle[];
__asm__(".pushsection .rodata\n"
        ".globl sp_page_bundle\n"
        ".hidden sp_page_bundle\n"
        "sp_page_bundle:\n"
        ".incbin \"" SP_PAGE_BUNDLE "\"\n"
        ".byte 0\n"
        ".popsection\n");

struct pick {
    size_t window, member;
    const char *error; /* why it could not be read */
};

typedef SP_VEC(struct pick) picks;

/* In JSON, < occurs only inside strings. Escaped, it cannot close the element or open a comment. */
static void write_data(struct sp_outfile *out, const char *id, struct sp_text *json)
{
    if (json->failed)
        sp_out_of_memory();
    struct sp_text element = {0};
    sp_text_format(&element, "<script type=\"application/json\" id=\"%s\">", id);
    for (const char *at = sp_text_string(json); *at;) {
        size_t plain = strcspn(at, "<");
        sp_text_bytes(&element, at, plain);
        at += plain;
        if (*at) {
            sp_text_add(&element, "\\u003c");
            at++;
        }
    }
    sp_text_add(&element, "</script>\n");
    sp_outfile_drain(out, &element);
    sp_text_free(&element);
    sp_text_free(json);
}

static bool is_late(const struct sp_report_window *window, const struct sp_member *member)
{
    SP_VEC_EACH (rank, &window->late_ranks) {
        if (*rank == member->rank)
            return true;
    }
    return false;
}

/* The one that the breakdown is of; then those asked for, or one to compare a straggler with. */
static void pick_members(const struct sp_report *report, size_t index, picks *picked)
{
    const struct sp_report_window *window = &report->windows.items[index];
    const struct sp_member *shown = window->shown;
    bool has_shown = shown && shown->trace.path;
    size_t others = !has_shown || is_late(window, shown);
    if (report->inputs.ranks)
        others = MOST_CHOSEN_RANKS - has_shown;
    if (has_shown && picked->count < MOST_TRACES)
        SP_APPEND(picked, ((struct pick){index, (size_t)(shown - window->members.items), NULL}));
    for (size_t i = 0; i < window->members.count && others && picked->count < MOST_TRACES; i++) {
        const struct sp_member *member = &window->members.items[i];
        bool is_typical = member->complete && !is_late(window, member);
        if (member != shown && member->trace.path &&
            (is_typical || report->inputs.ranks || !has_shown)) {
            SP_APPEND(picked, ((struct pick){index, i, NULL}));
            others--;
        }
    }
}

static const char *id_of(const struct pick *pick)
{
    return sp_format("trace-%zu-%zu", pick->window, pick->member);
}

/* Returns how many spans it took. */
static size_t write_trace(const struct sp_report *report, struct pick *pick, size_t most_spans,
                          struct sp_outfile *out)
{
    const struct sp_member *member =
        &report->windows.items[pick->window].members.items[pick->member];
    struct sp_recording recording;
    pick->error = sp_load(&member->trace, &recording, NULL);
    if (pick->error)
        return 0;
    struct sp_text json = {0};
    sp_text_add(&json, "{\"timeline\":");
    size_t spans = sp_timeline_json(&recording, most_spans, &json);
    sp_json_key(&json, "flame");
    sp_flame_json(&recording, &json);
    sp_text_add(&json, "}");
    sp_recording_free(&recording);
    write_data(out, id_of(pick), &json);
    return spans;
}

static void add_tables(struct sp_text *json)
{
    sp_json_open_array(json, "parts");
    for (enum sp_part part = 0; part < SP_PART_COUNT; part++) {
        sp_json_separate(json);
        sp_text_format(json, "{\"key\":\"%s\",\"label\":\"%s\"}", sp_part_key(part),
                       sp_part_label(part));
    }
    sp_text_add(json, "]");
    sp_json_open_array(json, "looks");
#define SP_LOOK(id, colour, label) \
    sp_json_separate(json);        \
    sp_text_add(json, "{\"colour\":\"" colour "\",\"label\":\"" label "\"}");
#include "cli/page/looks.def"
    sp_text_add(json, "]");
    sp_json_open_array(json, "throttles");
#define SP_THROTTLE(id, bit, words)        \
    sp_json_open_object(json, "bit", bit); \
    sp_text_add(json, ",\"name\":\"" words "\"}");
#include "trace/throttles.def"
    sp_text_add(json, "]");
}

static void write_contents(const picks *picked, struct sp_outfile *out)
{
    struct sp_text json = {0};
    sp_text_add(&json, "{\"traces\":[");
    SP_VEC_EACH (pick, picked) {
        sp_json_open_object(&json, "window", pick->window);
        sp_json_number(&json, "member", pick->member);
        sp_json_string(&json, "id", id_of(pick));
        sp_json_string(&json, "error", pick->error);
        sp_text_add(&json, "}");
    }
    sp_text_add(&json, "]");
    add_tables(&json);
    sp_text_add(&json, "}");
    write_data(out, "contents", &json);
}

void sp_page_write(const struct sp_report *report, struct sp_outfile *out)
{
    const char *mark = strstr(sp_page_bundle, DATA_MARK);
    sp_outfile_write(out, sp_page_bundle, (size_t)(mark - sp_page_bundle));
    struct sp_text json = {0};
    sp_report_json(report, &json);
    write_data(out, "report", &json);

    /* The latest window first: it is the one that the page opens on. */
    picks picked = {0};
    for (size_t index = report->windows.count; index-- > 0;) {
        if (report->windows.items[index].is_detailed)
            pick_members(report, index, &picked);
    }
    struct sp_meter meter = sp_meter_start("drawing timelines", picked.count);
    size_t room = MOST_SPANS;
    for (size_t i = 0; i < picked.count; i++) {
        size_t share = i == 0 ? room : room / (picked.count - i);
        room -= write_trace(report, &picked.items[i], SP_MIN(share, MOST_SPANS_PER_TRACE), out);
        sp_meter_show(&meter, i + 1);
    }
    sp_meter_end(&meter);
    write_contents(&picked, out);
    SP_VEC_FREE(&picked);

    const char *ending = mark + strlen(DATA_MARK);
    sp_outfile_write(out, ending, strlen(ending));
}
