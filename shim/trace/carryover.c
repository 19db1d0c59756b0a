#include "trace/carryover.h"

#include "trace/rollup.h"

#define MOST_WINDOW_BYTES 4000000
#define MOST_LASTING_BYTES 1000000
#define DETAILED_WINDOWS 8

static struct sp_text window_lines, lasting_lines;
/* The latest, which follow `window_lines`. */
static struct detailed_window {
    struct sp_text json;
    uint32_t details;
} detailed_windows[DETAILED_WINDOWS];

/* Once there are too many, the older half goes. */
static void keep_line(struct sp_text *lines, const char *line, size_t most_bytes)
{
    if (lines->length + strlen(line) > most_bytes && lines->length > 0 && !lines->failed) {
        const char *newer = strchr(lines->data + lines->length / 2, '\n') + 1;
        lines->length -= (size_t)(newer - lines->data);
        memmove(lines->data, newer, lines->length + 1);
    }
    sp_text_add(lines, line);
}

void sp_carryover_window(const char *line, uint32_t details)
{
    struct detailed_window oldest = detailed_windows[0];
    if (oldest.json.length > 0) {
        char *end = oldest.json.data + oldest.json.length - strlen(SP_LEDGER_LINE_END);
        memcpy(end - oldest.details, SP_LEDGER_LINE_END, sizeof SP_LEDGER_LINE_END);
        keep_line(&window_lines, oldest.json.data, MOST_WINDOW_BYTES);
    }
    sp_text_free(&oldest.json);
    memmove(detailed_windows, detailed_windows + 1, sizeof detailed_windows - sizeof oldest);
    struct detailed_window *latest = &detailed_windows[DETAILED_WINDOWS - 1];
    *latest = (struct detailed_window){.details = details};
    sp_text_add(&latest->json, line);
}

#define IS_OF_TYPE(line, type) (strstr(line, "{\"type\":\"" type "\"") == (line))

/* A wait with no evidence is dropped once it is over, or a server's idle times would crowd out all
 * else. */
void sp_carryover_lasting(const char *line)
{
    static size_t droppable; /* bytes at the end */
    static bool keeps_wait;  /* one that stands, and so needs its `resumed` */
    bool is_hang = IS_OF_TYPE(line, "hang");
    bool is_resumed = IS_OF_TYPE(line, "resumed");
    if (is_resumed && !keeps_wait && lasting_lines.length > 0) {
        lasting_lines.length -= SP_MIN(droppable, lasting_lines.length);
        lasting_lines.data[lasting_lines.length] = '\0';
    } else {
        keep_line(&lasting_lines, line, MOST_LASTING_BYTES);
    }
    if (IS_OF_TYPE(line, "quiet") || (is_hang && strstr(line, ",\"recurring\":true"))) {
        droppable += strlen(line);
    } else {
        keeps_wait = !is_resumed && (keeps_wait || is_hang || droppable > 0);
        droppable = 0;
    }
}

void sp_carryover_add_lines(struct sp_text *text)
{
    sp_text_add(text, sp_text_string(&window_lines));
    for (size_t i = 0; i < DETAILED_WINDOWS; i++)
        sp_text_add(text, sp_text_string(&detailed_windows[i].json));
    sp_rollup_add_lines(text);
    sp_text_add(text, sp_text_string(&lasting_lines));
}
