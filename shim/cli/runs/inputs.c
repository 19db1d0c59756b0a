#include "cli/runs/inputs.h"

#include "cli/message.h"
#include "cli/paths.h"
#include "cli/runs/file_names.h"
#include "settings/processes.h"
#include "trace/recording.h"
#include "trace/timeline.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define DEEPEST_WINDOW 2 /* ROLE/WINDOW */

/* One operand's part in the search. */
struct search {
    struct sp_inputs *inputs;
    const char *stem; /* only this process's files; NULL for all */
};

static void add_file(const struct search *search, sp_input_files *files, const char *path,
                     const char *output)
{
    const char *name = sp_file_name(path);
    struct sp_input_file file = {path, output, sp_rank_in_name(name)};
    if ((search->stem && !sp_starts_with(name, search->stem)) ||
        (file.rank != SP_NO_RANK && !sp_ranks_include(search->inputs->ranks, file.rank)))
        return;
    if (!SP_VEC_PUSH(files, file))
        sp_out_of_memory();
}

static void add_window(struct sp_inputs *inputs, const char *name, sp_input_files traces)
{
    struct sp_input_window window = sp_input_window_named(name);
    window.traces = traces;
    if (traces.count > 0 && !SP_VEC_PUSH(&inputs->windows, window))
        sp_out_of_memory();
}

static bool is_ledger(const char *name)
{
    return sp_ledger_stem_length(name) > 0 && sp_rank_in_name(name) != SP_NO_RANK;
}

static bool is_window(const char *name)
{
    return strchr(name, '-') && *sp_input_window_named(name).phase;
}

static bool holds(const struct sp_run *folder, bool (*is_wanted)(const char *name))
{
    SP_VEC_EACH (name, &folder->names) {
        if (is_wanted(*name))
            return true;
    }
    return false;
}

static const char *path_in(const struct sp_run *folder, const char *name)
{
    return sp_run_in(folder->path, name).path;
}

/* Where a job's traces are named as such, other JSON files are its settings, or our reports. */
static bool is_named_as_trace(const char *name)
{
    return sp_is_trace_name(name) && strstr(name, ".trace.json");
}

static void add_traces(const struct search *search, const struct sp_run *folder, const char *name)
{
    bool is_ours = *name || holds(folder, is_ledger);
    bool (*is_trace)(const char *) =
        holds(folder, is_named_as_trace) || holds(folder, is_ledger) || holds(folder, is_window)
            ? is_named_as_trace
            : sp_is_trace_name;
    sp_input_files traces = {0};
    SP_VEC_EACH (entry, &folder->names) {
        if (!is_trace(*entry))
            continue;
        const char *path = path_in(folder, *entry);
        /* Someone who gathers traces in a folder may well do so with links. */
        add_file(search, &traces, path, is_ours || !sp_is_file(path) ? folder->output : NULL);
    }
    add_window(search->inputs, name, traces);
}

/* `all`, a step or a phase does not name evidence. */
static bool is_passed_over(const struct search *search, const char *name)
{
    const char *choice = search->inputs->window;
    bool is_named = choice && (sp_starts_with(sp_file_name(choice), "slow-") ||
                               sp_starts_with(sp_file_name(choice), "hang-"));
    return sp_is_evidence(name) && !is_named;
}

static void add_windows(const struct search *search, const struct sp_run *folder, const char *name,
                        int depth)
{
    add_traces(search, folder, name);
    SP_VEC_EACH (entry, &folder->names) {
        if (depth == DEEPEST_WINDOW || **entry == '.' || is_ledger(*entry) ||
            sp_is_trace_name(*entry))
            continue;
        struct sp_run inner = {.output = folder->output, .path = path_in(folder, *entry)};
        if (is_passed_over(search, *entry)) {
            search->inputs->evidence = inner.path;
            continue;
        }
        int error = sp_run_list(&inner);
        search->inputs->is_unread |= sp_run_is_unread(&inner, error);
        if (!error)
            add_windows(search, &inner, *name ? sp_format("%s/%s", name, *entry) : *entry,
                        depth + 1);
    }
}

static void add_ledgers(const struct search *search, const struct sp_run *run)
{
    SP_VEC_EACH (name, &run->names) {
        if (is_ledger(*name))
            add_file(search, &search->inputs->ledgers, path_in(run, *name), run->output);
    }
    SP_VEC_EACH (name, &run->partials)
        add_file(search, &search->inputs->partials, path_in(run, *name), run->output);
}

static void add_run(const struct search *search, const struct sp_run *run)
{
    add_ledgers(search, run);
    add_windows(search, run, "", 0);
    search->inputs->title = run->path;
}

static bool is_run(const struct sp_run *folder)
{
    return folder->partials.count > 0 || holds(folder, is_ledger) || holds(folder, is_window) ||
           holds(folder, is_named_as_trace);
}

/* How likely a folder in an output folder is to be what the user means. */
enum likeness {
    NO_RUN,
    HAS_JSON,
    HAS_RUNS,
    IS_RUN,
};

static enum likeness likeness_of(const struct sp_run *folder)
{
    if (is_run(folder))
        return IS_RUN;
    enum likeness likeness = holds(folder, sp_is_trace_name) ? HAS_JSON : NO_RUN;
    sp_runs inner = sp_runs_in(folder);
    SP_VEC_EACH (each, &inner) {
        /* Windows with no ledger beside them are a role's. */
        if (holds(each, is_ledger) || holds(each, is_window))
            likeness = SP_MAX(likeness, holds(each, is_ledger) ? HAS_RUNS : IS_RUN);
    }
    SP_VEC_FREE(&inner);
    return likeness;
}

/* Returns false if `output` holds no run. */
static bool add_newest(const struct search *search, const struct sp_run *output)
{
    sp_runs runs = sp_runs_in(output);
    enum likeness best = HAS_JSON;
    size_t kept = 0;
    SP_VEC_EACH (run, &runs) {
        enum likeness likeness = likeness_of(run);
        kept = likeness > best ? 0 : kept;
        best = SP_MAX(best, likeness);
        if (likeness == best)
            runs.items[kept++] = *run;
    }
    runs.count = kept;
    if (kept > 0 && best == HAS_RUNS)
        sp_refuse("%s is above an output folder. Name that: %s", sp_shown(output->path),
                  sp_shown(runs.items->path));
    if (kept > 0) {
        struct sp_run newest = sp_runs_newest(&runs, output->path);
        add_run(search, &newest);
    }
    SP_VEC_FREE(&runs);
    return kept > 0;
}

/* A window's or a role's folder, with the ledgers of the run that it is in. */
static bool add_part_of_run(const struct search *search, const struct sp_run *part)
{
    const char *real = sp_real_path(part->path);
    const char *above = real;
    for (int depth = 1; real && depth <= DEEPEST_WINDOW; depth++) {
        above = sp_folder_of(above);
        struct sp_run run = {.output = above, .path = above};
        if (sp_run_list(&run) != 0 || !holds(&run, is_ledger))
            continue;
        const char *name = real + strlen(above) + (above[1] != '\0');
        if (!is_window(name) && !holds(part, is_window) && !holds(part, sp_is_evidence))
            return false;
        add_ledgers(search, &run);
        add_windows(search, part, name, depth);
        sp_words_add(&search->inputs->parts, name);
        return true;
    }
    return false;
}

static void add_folder(const struct search *search, const struct sp_run *folder)
{
    if (!holds(folder, is_ledger) && add_part_of_run(search, folder))
        return;
    if (!is_run(folder) && add_newest(search, folder))
        return;
    if (!is_run(folder) && !holds(folder, sp_is_trace_name))
        sp_fail("%s holds no run, ledger or trace", sp_shown(folder->path));
    add_run(search, folder);
}

static void add_ledger(struct sp_inputs *inputs, const char *path)
{
    const char *name = sp_file_name(path);
    const char *stem = sp_format("%.*s.", (int)sp_ledger_stem_length(name), name);
    struct sp_run run = {.output = sp_folder_of(path), .path = sp_folder_of(path)};
    struct stat status;
    if (is_ledger(name) && lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        sp_run_list(&run) == 0)
        add_run(&(struct search){inputs, stem}, &run);
    else
        add_file(&(struct search){inputs, NULL}, &inputs->ledgers, path, NULL);
    inputs->title = path;
}

static void add_operand(struct sp_inputs *inputs, const char *operand)
{
    struct search search = {.inputs = inputs};
    struct stat status;
    inputs->title = operand;
    if (stat(operand, &status) != 0) {
        struct sp_run run = sp_run_named(operand, errno);
        add_run(&search, &run);
    } else if (S_ISDIR(status.st_mode)) {
        struct sp_run folder = sp_run_at(operand);
        add_folder(&search, &folder);
    } else if (sp_ledger_stem_length(sp_file_name(operand)) > 0) {
        add_ledger(inputs, operand);
    } else {
        sp_input_files traces = {0};
        add_file(&search, &traces, operand, NULL);
        add_window(inputs, "", traces);
    }
}

static int by_rank_and_path(const void *left, const void *right)
{
    const struct sp_input_file *a = left;
    const struct sp_input_file *b = right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    size_t stem = sp_ledger_stem_length(a->path);
    /* x.jsonl.1 is older than x.jsonl. */
    if (stem > 0 && stem == sp_ledger_stem_length(b->path) && memcmp(a->path, b->path, stem) == 0)
        return strverscmp(b->path, a->path);
    return strverscmp(a->path, b->path);
}

/* Operands may overlap. */
static void sort_files(sp_input_files *files)
{
    if (files->count == 0)
        return;
    qsort(files->items, files->count, sizeof *files->items, by_rank_and_path);
    size_t kept = 1;
    SP_VEC_EACH (file, files) {
        if (strcmp(file->path, files->items[kept - 1].path) != 0)
            files->items[kept++] = *file;
    }
    files->count = kept;
}

static int by_window(const void *a, const void *b)
{
    return sp_input_window_compare(a, b);
}

/* The nodes of one job may each have a run's folder. */
static void join_windows(struct sp_inputs *inputs)
{
    if (inputs->windows.count == 0)
        return;
    struct sp_input_window *last = inputs->windows.items;
    qsort(last, inputs->windows.count, sizeof *last, by_window);
    for (size_t i = 1; i < inputs->windows.count; i++) {
        struct sp_input_window *window = &inputs->windows.items[i];
        if (strcmp(window->name, last->name) != 0) {
            *++last = *window;
            continue;
        }
        SP_VEC_EACH (trace, &window->traces) {
            if (!SP_VEC_PUSH(&last->traces, *trace))
                sp_out_of_memory();
        }
        SP_VEC_FREE(&window->traces);
    }
    inputs->windows.count = (size_t)(last + 1 - inputs->windows.items);
    SP_VEC_EACH (window, &inputs->windows)
        sort_files(&window->traces);
}

struct sp_inputs sp_inputs_find(const struct sp_invocation *invocation, const sp_words *operands)
{
    struct sp_inputs inputs = {.window = sp_option_value(&invocation->options, "window")};
    if (inputs.window && !*inputs.window)
        sp_refuse("--window needs a name, such as train-10-12");
    const char *ranks = sp_option_value(&invocation->options, "ranks");
    const char *problem = ranks ? sp_parse_ranks(ranks, &inputs.ranks) : NULL;
    if (problem)
        sp_refuse("--ranks=%s is not valid: %s", sp_shown(ranks), problem);

    if (operands->count == 0) {
        struct sp_run output = sp_run_default_output(invocation->command->name);
        if (!add_newest(&(struct search){.inputs = &inputs}, &output))
            sp_fail("%s holds no run that can be read", sp_shown(output.path));
    }
    SP_VEC_EACH (operand, operands)
        add_operand(&inputs, *operand);
    join_windows(&inputs);
    sort_files(&inputs.ledgers);
    sort_files(&inputs.partials);
    struct stat status;
    inputs.is_one_file =
        operands->count == 1 && stat(operands->items[0], &status) == 0 && !S_ISDIR(status.st_mode);
    if (operands->count > 1)
        inputs.title = sp_format("%s and %zu more", operands->items[0], operands->count - 1);
    return inputs;
}

int sp_input_open(const struct sp_input_file *file)
{
    if (!file->output)
        return open(file->path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    struct sp_run top = {.output = file->output, .path = file->output};
    return sp_run_open(&top, file->path + strlen(file->output), O_RDONLY);
}
