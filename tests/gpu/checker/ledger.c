#include "ledger.h"

#include "json.h"
#include "text.h"
#include "trace.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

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
