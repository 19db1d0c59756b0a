#include "cli/report/history.h"

#include "base/version.h"
#include "cli/live/live.h"
#include "cli/meter.h"
#include "cli/paths.h"
#include "cli/report/phrases.h"
#include "cli/runs/file_names.h"
#include "trace/file.h"
#include "trace/output.h"
#include "trace/read/ledger_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define READ_BYTES 65536
#define MOST_NOTES 4
/* The library writes fewer than these. */
#define MOST_PHASES 16
/* A file with no line of ours in so many bytes is not read to its end. */
#define FOREIGN_BYTES (UINT64_C(32) << 20)

struct reading {
    const struct sp_history_visitor *visitor;
    const struct sp_input_file *file;
    struct sp_history history;
    uint64_t lines; /* of the file, and of a known type */
    uint64_t newer_format;
};

static uint64_t or_zero(uint64_t value)
{
    return value == SP_ABSENT ? 0 : value;
}

static void free_window(struct sp_window_line *window)
{
    struct sp_text *texts[] = {&window->name,  &window->phase, &window->tool,
                               &window->trace, &window->why,   &window->analysis};
    for (size_t i = 0; i < SP_COUNT(texts); i++)
        sp_text_free(texts[i]);
}

/* Hands over the history so far, and starts that of the file's process. */
static void next_history(struct reading *reading)
{
    struct sp_history *history = &reading->history;
    SP_VEC_EACH (note, &history->notes)
        sp_words_add(&history->process.notes, sp_keep(note));
    sp_history_link_follow_ups(history);
    if (history->lines > 0)
        reading->visitor->history(reading->visitor->context, history);
    SP_VEC_EACH (phase, &history->phases)
        sp_phase_steps_free(phase);
    SP_VEC_EACH (window, &history->windows)
        free_window(window);
    SP_VEC_FREE(&history->phases);
    SP_VEC_FREE(&history->windows);
    SP_VEC_FREE(&history->notes);
    sp_names_free(&history->window_keys);
    *history = (struct sp_history){
        .process = {.rank = reading->file->rank,
                    .pid = SP_ABSENT,
                    .world_size = SP_ABSENT,
                    .host = "",
                    .role = "",
                    .command = "",
                    .ranks_setting = "",
                    .ending = "",
                    .first_damage = "",
                    .last_phase = "",
                    .last_step = SP_ABSENT,
                    .ledger = reading->file},
        .started_ns = SP_ABSENT,
    };
}

static void take_process(struct reading *reading, const struct sp_ledger_record *record)
{
    struct sp_history *history = &reading->history;
    if (history->started_ns != SP_ABSENT && history->started_ns != record->started_ns)
        next_history(reading);
    if (or_zero(record->format) > SP_FORMAT)
        reading->newer_format = record->format;
    history->started_ns = record->started_ns;
    struct sp_process *process = &history->process;
    process->rank = record->rank == SP_ABSENT ? process->rank : record->rank;
    process->pid = record->pid;
    process->started_ns = or_zero(record->started_ns);
    process->world_size = record->world_size;
    process->host = sp_copy(&record->host);
    process->role = sp_copy(&record->role);
    process->command = sp_copy(&record->command);
    process->ranks_setting = sp_copy(&record->ranks_setting);
}

static struct sp_phase_steps *phase_of(struct sp_history *history,
                                       const struct sp_ledger_record *record)
{
    SP_VEC_EACH (phase, &history->phases) {
        if (sp_text_is(&record->phase, phase->phase))
            return phase;
    }
    if (history->phases.count == MOST_PHASES)
        return NULL;
    SP_APPEND(&history->phases, (struct sp_phase_steps){.phase = sp_copy(&record->phase)});
    return &history->phases.items[history->phases.count - 1];
}

static void take_steps(struct reading *reading, const struct sp_ledger_record *record)
{
    struct sp_phase_steps *phase = phase_of(&reading->history, record);
    if (phase)
        sp_phase_steps_take(phase, record);
}

static void name_window(struct sp_window_line *window, const char *role)
{
    const char *trace = sp_text_string(&window->trace);
    if (sp_file_name(trace) > trace + 1) {
        sp_text_bytes(&window->name, trace, (size_t)(sp_file_name(trace) - 1 - trace));
        return;
    }
    sp_output_add_name(&window->name, role);
    sp_text_format(&window->name, "%s%s-%" PRIu64 "-%" PRIu64, *role ? "/" : "",
                   sp_text_string(&window->phase), window->first_step, window->last_step);
}

/* The library leaves the tables out of a ledger's analysis, but its summary has the top kernels. */
static void add_analysis(struct sp_text *json, const struct sp_ledger_record *record)
{
    if (record->analysis.length <= strlen("{}"))
        return;
    sp_text_bytes(json, record->analysis.bytes, record->analysis.length - 1);
    if (record->top_kernels.length > 0 && !strstr(sp_text_string(json), "\"kernels\":")) {
        sp_text_add(json, ",\"kernels\":");
        sp_text_bytes(json, record->top_kernels.bytes, record->top_kernels.length);
    }
    sp_text_add(json, "}");
}

static void take_window(struct reading *reading, const struct sp_ledger_record *record)
{
    struct sp_history *history = &reading->history;
    struct sp_window_line window = {
        .first_step = or_zero(record->first_step),
        .last_step = or_zero(record->last_step),
        .step_ns = or_zero(record->step_ns),
        .request = record->request,
        .complete = record->complete,
        .host_only = record->host_only,
        .ended_by_exit = record->ended_by_exit,
    };
    sp_text_add(&window.phase, sp_text_string(&record->phase));
    sp_text_add(&window.tool, sp_text_string(&record->tool));
    sp_text_add(&window.trace, sp_text_string(&record->trace));
    sp_text_add(&window.why, sp_text_string(&record->why));
    add_analysis(&window.analysis, record);
    name_window(&window, history->process.role);

    const struct sp_text *key = window.trace.length > 0 ? &window.trace : &window.name;
    sp_name number = sp_names_add(&history->window_keys, sp_text_string(key));
    if (number == 0)
        sp_out_of_memory();
    if (number > history->windows.count) {
        SP_APPEND(&history->windows, window);
        return;
    }
    /* When a rotation repeats an older line, it leaves out the analysis. */
    struct sp_window_line *earlier = &history->windows.items[number - 1];
    if (window.analysis.length == 0) {
        window.analysis = earlier->analysis;
        earlier->analysis = (struct sp_text){0};
    }
    free_window(earlier);
    *earlier = window;
}

static void take_note(struct reading *reading, const struct sp_ledger_record *record)
{
    struct sp_history *history = &reading->history;
    if (history->notes.count == MOST_NOTES) {
        sp_text_free(history->notes.items);
        SP_VEC_REMOVE(&history->notes, 0, 1);
    }
    struct sp_text note = {0};
    sp_text_add(&note, sp_text_string(&record->text));
    SP_APPEND(&history->notes, note);
}

static void take_overhead(struct reading *reading, const struct sp_ledger_record *record)
{
    struct sp_process *process = &reading->history.process;
    process->before_ns = or_zero(record->before_ns);
    process->during_ns = or_zero(record->during_ns);
    process->after_ns = or_zero(record->after_ns);
}

static void take_end(struct reading *reading, const struct sp_ledger_record *record)
{
    reading->history.process.ending = sp_copy(&record->why);
}

static bool take_record(void *context, const struct sp_ledger_record *record)
{
    static const struct {
        const char *type;
        void (*take)(struct reading *reading, const struct sp_ledger_record *record);
    } types[] = {
        {"step", take_steps},   {"process", take_process}, {"recount", take_steps},
        {"rollup", take_steps}, {"span", take_steps},      {"window", take_window},
        {"note", take_note},    {"end", take_end},         {"overhead", take_overhead},
    };
    struct reading *reading = context;
    if (sp_history_take_alarm(&reading->history, record)) {
        reading->history.lines++;
        reading->lines++;
    }
    for (size_t i = 0; i < SP_COUNT(types); i++) {
        if (!sp_text_is(&record->type, types[i].type))
            continue;
        types[i].take(reading, record);
        if (reading->newer_format)
            return false;
        reading->history.lines++;
        reading->lines++;
        break;
    }
    return true;
}

static void take_damage(struct reading *reading, const struct sp_ledger_reader *reader)
{
    struct sp_process *process = &reading->history.process;
    if (process->damaged_lines == 0 && reader->damaged_lines > 0)
        process->first_damage = sp_format("line %" PRIu64 " of %s", reader->first_damaged_line,
                                          sp_shown(reading->file->path));
    process->damaged_lines += reader->damaged_lines;
}

/* NULL, or why not. */
static const char *read_file(struct reading *reading)
{
    int descriptor = sp_input_open(reading->file);
    if (descriptor < 0)
        return sp_error_text(errno);
    reading->lines = reading->newer_format = 0;
    struct sp_ledger_reader reader = {.visit = take_record, .context = reading};
    char bytes[READ_BYTES];
    ssize_t count = 0;
    uint64_t total = 0;
    while ((reading->lines > 0 || total < FOREIGN_BYTES) &&
           (count = read(descriptor, bytes, sizeof bytes)) > 0 &&
           sp_ledger_reader_feed(&reader, bytes, (size_t)count))
        total += (uint64_t)count;
    const char *problem = count < 0 ? sp_error_text(errno) : NULL;
    sp_ledger_reader_finish(&reader);
    struct sp_process *process = &reading->history.process;
    process->is_dead = !*process->ending && sp_has_died(process->host, process->pid, descriptor);
    close(descriptor);
    if (reading->newer_format)
        return sp_format("it is in format %" PRIu64 ", which needs a newer stepprof",
                         reading->newer_format);
    if (!problem && reading->lines == 0)
        return total ? "it is not a ledger, which has a JSON object on each line" : "it is empty";
    take_damage(reading, &reader);
    return problem;
}

static bool are_parts_of_one(const struct sp_input_file *a, const struct sp_input_file *b)
{
    size_t stem = sp_ledger_stem_length(a->path);
    return stem == sp_ledger_stem_length(b->path) && memcmp(a->path, b->path, stem) == 0;
}

void sp_histories_read(const sp_input_files *ledgers, const struct sp_history_visitor *visitor)
{
    struct reading reading = {.visitor = visitor};
    struct sp_meter meter = sp_meter_start("the ledgers", ledgers->count);
    SP_VEC_EACH (file, ledgers) {
        reading.file = file;
        if (file == ledgers->items || !are_parts_of_one(file - 1, file))
            next_history(&reading);
        const char *problem = read_file(&reading);
        if (problem) {
            sp_meter_end(&meter);
            visitor->problem(visitor->context,
                             sp_format("cannot read %s: %s", sp_shown(file->path), problem));
        }
        sp_meter_show(&meter, (uint64_t)(file - ledgers->items));
    }
    if (reading.file)
        next_history(&reading);
    sp_meter_end(&meter);
}
