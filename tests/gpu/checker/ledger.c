#include "ledger.h"

#include "json.h"
#include "text.h"
#include "trace.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct ledger {
    char *text;
    struct json *lines;
};

static struct ledger read_ledger(const char *run_folder)
{
    struct ledger ledger = {0};
    DIR *folder = opendir(run_folder);

    if (!folder)
        return ledger;
    for (const struct dirent *entry; !ledger.text && (entry = readdir(folder));)
        if (fnmatch("*.jsonl", entry->d_name, 0) == 0)
            ledger.text = text_read(text_format("%s/%s", run_folder, entry->d_name));
    closedir(folder);
    if (ledger.text)
        ledger.lines = json_parse_lines(ledger.text);
    return ledger;
}

static void free_ledger(struct ledger *ledger)
{
    json_free(ledger->lines);
    free(ledger->text);
}

int ledger_count(const char *run_folder, const char *type)
{
    struct ledger ledger = read_ledger(run_folder);
    int count = 0;

    for (const struct json *line = json_first(ledger.lines); line; line = line->next)
        count += json_string_is(line, "type", type);
    free_ledger(&ledger);
    return count;
}

static const struct json *find_window(const struct ledger *ledger, struct steps steps)
{
    for (const struct json *line = json_first(ledger->lines); line; line = line->next)
        if (json_string_is(line, "type", "window") &&
            json_number(line, "first_step") == steps.first &&
            json_number(line, "last_step") == steps.last)
            return line;
    return NULL;
}

static const struct json *find_line(const struct ledger *ledger, const char *type, const char *key,
                                    double value)
{
    for (const struct json *line = json_first(ledger->lines); line; line = line->next)
        if (json_string_is(line, "type", type) && json_number(line, key) == value)
            return line;
    return NULL;
}

static const struct json *find_follow_up(const struct ledger *ledger)
{
    const struct json *slow = find_line(ledger, "slow", "step", FAULTY_STEP);
    return find_line(ledger, "window", "request", json_number(slow, "request"));
}

bool ledger_has_follow_up(const char *run_folder)
{
    struct ledger ledger = read_ledger(run_folder);
    bool found = find_follow_up(&ledger) != NULL;

    free_ledger(&ledger);
    return found;
}

bool ledger_has_hang(const char *run_folder)
{
    struct ledger ledger = read_ledger(run_folder);
    bool found = find_line(&ledger, "hang", "step", FAULTY_STEP) != NULL;

    free_ledger(&ledger);
    return found;
}

static const char *evidence_complaint(const char *run_folder, const struct json *line)
{
    const char *trace = json_string(line, "trace");

    if (!*trace || access(text_format("%s/%s", run_folder, trace), R_OK) != 0)
        return text_format("no trace was saved (%s)", json_string(line, "why"));
    return NULL;
}

const char *ledger_stall_complaint(const char *run_folder, struct steps *follow_up)
{
    struct ledger ledger = read_ledger(run_folder);
    const struct json *slow = find_line(&ledger, "slow", "step", FAULTY_STEP);
    const struct json *window = find_follow_up(&ledger);
    const char *complaint = evidence_complaint(run_folder, slow);

    if (!slow)
        complaint = "the stall was not caught";
    else if (!json_string_is(slow, "cause", "host_gap") || !json_string_is(slow, "cpu", "idle"))
        complaint = text_format("a sleep was taken for %s", json_string(slow, "text"));
    else if (!window)
        complaint = "no capture followed the stall";
    else
        *follow_up = (struct steps){(int)json_number(window, "first_step"),
                                    (int)json_number(window, "last_step")};
    free_ledger(&ledger);
    return complaint;
}

const char *ledger_hang_complaint(const char *run_folder)
{
    struct ledger ledger = read_ledger(run_folder);
    const struct json *hang = find_line(&ledger, "hang", "step", FAULTY_STEP);
    const struct json *later = hang;
    const char *complaint = evidence_complaint(run_folder, hang);

    while (later && !json_string_is(later, "type", "resumed"))
        later = later->next;
    if (!hang)
        complaint = "the hang was not caught";
    else if (!strstr(json_string(hang, "call"), "cuStreamSynchronize"))
        complaint = text_format("the hang was put down to %s", json_string(hang, "call"));
    else if (!later)
        complaint = "the end of the hang was not noted";
    free_ledger(&ledger);
    return complaint;
}

static const char *completeness_complaint(const struct json *window)
{
    const struct json *summary = json_member(window, "summary");
    double launches = json_number(summary, "launches");
    double recorded = json_number(summary, "launches_recorded");

    if (json_number(window, "lost") != 0)
        return text_format("%.0f records lost", json_number(window, "lost"));
    if (recorded != launches)
        return text_format("%.0f of %.0f launches recorded", recorded, launches);
    if (json_number(window, "complete") != 1)
        return text_format("the ledger calls the window incomplete (%s)",
                           json_string(window, "why"));
    return NULL;
}

static const char *excuse_complaint(const struct json *window, const char *excuse)
{
    if (json_number(window, "complete") == 0 && strstr(json_string(window, "why"), excuse))
        return NULL;
    return text_format("the ledger does not put the missing records down to %s", excuse);
}

static const char *summary_complaint(const struct json *window, const struct truth *truth,
                                     int kernels)
{
    const struct json *summary = json_member(window, "summary");
    double launches = json_number(summary, "launches");
    const char *complaint =
        truth->excuse ? excuse_complaint(window, truth->excuse) : completeness_complaint(window);

    if (complaint)
        return complaint;
    if (json_number(summary, "kernels") != kernels)
        return text_format("%.0f kernels in the ledger, but %d in the trace",
                           json_number(summary, "kernels"), kernels);
    if (truth->launch_per_kernel && launches != kernels)
        return text_format("the hooks saw %.0f launches, but CUPTI %d kernels", launches, kernels);
    return bounds_complaint(truth->launches, launches, "launches seen by the hooks");
}

const char *ledger_window_complaint(const char *run_folder, const struct truth *truth,
                                    int *kernels_seen)
{
    struct ledger ledger = read_ledger(run_folder);
    const struct json *window = find_window(&ledger, truth->steps);
    const char *complaint = "no such window in the ledger";

    if (window) {
        const char *trace = text_format("%s/%s", run_folder, json_string(window, "trace"));
        int kernels = trace_kernel_count(trace);
        *kernels_seen += kernels;
        complaint = trace_complaint(trace, truth);
        if (!complaint)
            complaint = summary_complaint(window, truth, kernels);
    }
    free_ledger(&ledger);
    return complaint;
}

const char *ledger_volume_complaint(const char *run_folder, struct steps steps, int least_kernels)
{
    struct ledger ledger = read_ledger(run_folder);
    const struct json *window = find_window(&ledger, steps);
    double kernels = json_number(json_member(window, "summary"), "kernels");
    const char *complaint =
        window ? completeness_complaint(window) : "no such window in the ledger";

    if (!complaint && !(kernels >= least_kernels))
        complaint = text_format("%.0f kernels, expected at least %d", kernels, least_kernels);
    free_ledger(&ledger);
    return complaint;
}
