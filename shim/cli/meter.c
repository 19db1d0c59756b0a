#include "cli/meter.h"

#include "base/clock.h"
#include "base/text.h"

#include <stdio.h>
#include <unistd.h>

#define FIRST_DELAY (500 * SP_MS)
#define INTERVAL (200 * SP_MS)
#define LABEL_COLUMNS 56 /* a line that wraps could not be overwritten */
#define LINE_COLUMNS 79

struct sp_meter sp_meter_start(const char *label, uint64_t total)
{
    return (struct sp_meter){label, total,
                             isatty(STDERR_FILENO) ? sp_now() + FIRST_DELAY : SP_NEVER, false};
}

void sp_meter_show(struct sp_meter *meter, uint64_t done)
{
    if (sp_now() < meter->due_ns)
        return;
    struct sp_text label = {0};
    sp_text_excerpt(&label, meter->label, LABEL_COLUMNS);
    unsigned percent = done < meter->total ? (unsigned)(done * 100 / meter->total) : 100;
    (void)fprintf(stderr, "\rstepprof: %3u%% of %s", percent, sp_text_string(&label));
    sp_text_free(&label);
    meter->due_ns = sp_now() + INTERVAL;
    meter->is_shown = true;
}

void sp_meter_end(struct sp_meter *meter)
{
    if (meter->is_shown)
        (void)fprintf(stderr, "\r%*s\r", LINE_COLUMNS, "");
    meter->is_shown = false;
}
