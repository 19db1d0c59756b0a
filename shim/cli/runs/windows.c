/* Windows' names, and choosing among them. */
#include "cli/runs/inputs.h"

#include "base/glob.h"
#include "cli/message.h"
#include "cli/paths.h"
#include "settings/values.h"

#define MOST_LISTED 12
#define LETTERS "abcdefghijklmnopqrstuvwxyz"

/* Cuts -NUMBER off the end of `name`. */
static bool cut_number(char *name, uint64_t *number)
{
    char *dash = strrchr(name, '-');
    if (!dash || dash == name || sp_parse_count(dash + 1, 0, INT64_MAX, number) != NULL)
        return false;
    *dash = '\0';
    return true;
}

struct sp_input_window sp_input_window_named(const char *name)
{
    const char *own = sp_file_name(name);
    struct sp_input_window window = {
        .name = name,
        .role = own == name ? "" : sp_folder_of(name),
        .phase = "",
    };
    char *phase = strdup(own);
    if (!phase)
        sp_out_of_memory();
    uint64_t first = 0;
    uint64_t last = 0;
    if (cut_number(phase, &last) && cut_number(phase, &first) && first <= last &&
        phase[strspn(phase, LETTERS)] == '\0') {
        window.phase = sp_format("%s", phase);
        window.first_step = first;
        window.last_step = last;
    }
    free(phase);
    return window;
}

bool sp_is_evidence(const char *folder)
{
    const char *name = sp_file_name(folder);
    const char *number = NULL;
    if (sp_starts_with(name, "hang-"))
        number = name + strlen("hang");
    else if (sp_starts_with(name, "slow-"))
        number = name + strlen("slow-") + strspn(name + strlen("slow-"), LETTERS);
    uint64_t value = 0;
    return number && *number == '-' && sp_parse_count(number + 1, 0, INT64_MAX, &value) == NULL;
}

bool sp_is_evidence_trace(const char *path)
{
    const char *real = sp_real_path(sp_folder_of(path));
    return real && sp_is_evidence(real);
}

int sp_input_window_compare(const struct sp_input_window *a, const struct sp_input_window *b)
{
    int order = strcmp(a->role, b->role);
    /* Training first. */
    order = order ? order : strcmp(b->phase, a->phase);
    return order ? order : strverscmp(a->name, b->name);
}

bool sp_is_same_loop(const struct sp_input_window *a, const struct sp_input_window *b)
{
    return strcmp(a->role, b->role) == 0 && strcmp(a->phase, b->phase) == 0;
}

bool sp_input_window_matches(const struct sp_input_window *window, const char *choice)
{
    uint64_t step = 0;
    if (!choice || strcmp(choice, "all") == 0)
        return true;
    if ((*window->phase || window->last_step > 0) &&
        sp_parse_count(choice, 0, INT64_MAX, &step) == NULL)
        return window->first_step <= step && step <= window->last_step;
    return strcmp(choice, window->name) == 0 || sp_glob_match(choice, window->name) ||
           sp_glob_match(choice, sp_file_name(window->name)) ||
           sp_glob_match(choice, window->role) || sp_glob_match(choice, window->phase);
}

void sp_refuse_window(const char *title, const char *choice, const sp_words *names)
{
    sp_words listed = {0};
    SP_VEC_EACH (name, names) {
        if (**name && listed.count < MOST_LISTED)
            sp_words_add(&listed, sp_shown(*name));
    }
    if (listed.count == 0)
        sp_refuse("--window=%s means nothing in %s, which has no named windows", sp_shown(choice),
                  sp_shown(title));
    sp_refuse("%s has no window '%s'. It has %s%s", sp_shown(title), sp_shown(choice),
              sp_join(&listed, ", "), names->count > MOST_LISTED ? ", ..." : "");
}

static _Noreturn void fail_for_lack_of_traces(const struct sp_inputs *inputs)
{
    const char *advice = inputs->ledgers.count > 0 ? ". 'stepprof report' says why" : "";
    if (inputs->partials.count > 0)
        advice = ", only partial files. 'stepprof recover' makes traces of those";
    if (inputs->evidence)
        advice =
            sp_format(" of a window. The evidence of a slow step or hang opens when its folder "
                      "is named, as in %s",
                      sp_shown(inputs->evidence));
    sp_fail("%s has no trace%s%s", sp_shown(inputs->title),
            inputs->ranks ? sp_format(" for --ranks=%s", sp_shown(inputs->ranks)) : "", advice);
}

const struct sp_input_window *sp_inputs_one_window(const struct sp_inputs *inputs)
{
    if (inputs->windows.count == 0)
        fail_for_lack_of_traces(inputs);
    const struct sp_input_window *chosen = NULL;
    size_t matches = 0;
    sp_words names = {0};
    SP_VEC_EACH (window, &inputs->windows) {
        sp_words_add(&names, window->name);
        if (!sp_input_window_matches(window, inputs->window))
            continue;
        matches++;
        if (!chosen || sp_is_same_loop(chosen, window))
            chosen = window;
    }
    if (!chosen)
        sp_refuse_window(inputs->title, inputs->window, &names);
    if (matches > 1)
        sp_say("of %zu windows, this is %s. --window chooses another", matches,
               *chosen->name ? sp_shown(chosen->name) : "that of the loose traces");
    return chosen;
}
