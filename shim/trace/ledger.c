#include "trace/ledger.h"

#include "base/clock.h"
#include "base/vec.h"
#include "base/version.h"
#include "trace/file.h"
#include "trace/json.h"
#include "trace/output.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#define ROTATE_BYTES UINT64_C(16000000)
#define MOST_QUEUED_STEPS 200000 /* for a disk that has stalled */
#define MOST_QUEUED_LINES 250000 /* of any type: a gated schedule can have windows without end */
#define WRITE_BYTES 65536
#define MOST_WINDOW_BYTES (ROTATE_BYTES / 4) /* of the lines that outlive a rotation */

struct line {
    enum {
        LINE_STEP,
        LINE_RECOUNT,
        LINE_WINDOW,
        LINE_OTHER
    } kind;
    char *json; /* all but LINE_STEP */
    struct sp_ledger_step step;
};

struct message {
    enum sp_log_level level;
    char *text;
};

struct queue {
    SP_VEC(struct line) lines;
    SP_VEC(struct message) messages;
    uint64_t dropped_lines;
};

struct rollup {
    uint64_t steps, first_step, last_step, launches, dur_ns, sync_ns, min_dur_ns, max_dur_ns;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct queue queue;

/* The rest belongs to the flushing thread. */
static struct sp_text description, window_lines, pending;
static struct rollup rollups[SP_PHASE_COUNT];
static struct sp_file file;
static uint64_t file_bytes;
static bool broken;

void sp_ledger_describe(const char *members)
{
    sp_text_add(&description, members);
}

static void queue_line(struct line line)
{
    pthread_mutex_lock(&lock);
    bool full =
        queue.lines.count >= (line.kind == LINE_STEP ? MOST_QUEUED_STEPS : MOST_QUEUED_LINES);
    if (full || !SP_VEC_PUSH(&queue.lines, line)) {
        queue.dropped_lines++;
        free(line.json);
    }
    pthread_mutex_unlock(&lock);
}

static void queue_json(struct line line, const char *type, struct sp_text *members)
{
    if (!members->failed &&
        asprintf(&line.json, "{\"type\":\"%s\"%s}\n", type, sp_text_string(members)) > 0)
        queue_line(line);
    sp_text_free(members);
}

void sp_ledger_step(const struct sp_ledger_step *step)
{
    queue_line((struct line){.kind = LINE_STEP, .step = *step});
}

void sp_ledger_recount(enum sp_phase phase, const char *why)
{
    struct sp_text members = {0};
    sp_json_string(&members, "phase", sp_phase_name(phase));
    sp_json_string(&members, "why", why);
    queue_json((struct line){.kind = LINE_RECOUNT, .step.phase = phase}, "recount", &members);
}

void sp_ledger_line(const char *type, const char *members)
{
    struct sp_text copy = {0};
    sp_text_add(&copy, members);
    bool is_window = strcmp(type, "window") == 0;
    queue_json((struct line){.kind = is_window ? LINE_WINDOW : LINE_OTHER}, type, &copy);
}

void sp_ledger_note(enum sp_log_level level, const char *message)
{
    struct sp_text members = {0};
    sp_json_string(&members, "text", message);
    queue_json((struct line){.kind = LINE_OTHER}, "note", &members);

    struct message copy = {level, strdup(message)};
    pthread_mutex_lock(&lock);
    if (queue.messages.count >= MOST_QUEUED_LINES ||
        (copy.text && !SP_VEC_PUSH(&queue.messages, copy)))
        free(copy.text);
    pthread_mutex_unlock(&lock);
}

static void add_step(const struct sp_ledger_step *step)
{
    sp_text_add(&pending, "{\"type\":\"step\"");
    sp_json_string(&pending, "phase", sp_phase_name(step->phase));
    sp_json_number(&pending, "step", step->step);
    sp_json_number(&pending, "first_launch", step->first_launch);
    sp_json_number(&pending, "launches", step->launches);
    sp_json_number(&pending, "start_ns", sp_clock_to_unix(step->start_ns));
    sp_json_number(&pending, "dur_ns", step->dur_ns);
    sp_json_number(&pending, "sync_ns", step->sync_ns);
    sp_text_add(&pending, "}\n");

    struct rollup *rollup = &rollups[step->phase];
    if (rollup->steps++ == 0) {
        rollup->first_step = step->step;
        rollup->min_dur_ns = step->dur_ns;
    }
    rollup->last_step = step->step;
    rollup->launches += step->launches;
    rollup->dur_ns += step->dur_ns;
    rollup->sync_ns += step->sync_ns;
    rollup->min_dur_ns = SP_MIN(rollup->min_dur_ns, step->dur_ns);
    rollup->max_dur_ns = SP_MAX(rollup->max_dur_ns, step->dur_ns);
}

static void add_rollup(enum sp_phase phase, const struct rollup *rollup)
{
    sp_text_add(&pending, "{\"type\":\"rollup\"");
    sp_json_string(&pending, "phase", sp_phase_name(phase));
    sp_json_number(&pending, "first_step", rollup->first_step);
    sp_json_number(&pending, "last_step", rollup->last_step);
    sp_json_number(&pending, "steps", rollup->steps);
    sp_json_number(&pending, "launches", rollup->launches);
    sp_json_number(&pending, "dur_ns", rollup->dur_ns);
    sp_json_number(&pending, "sync_ns", rollup->sync_ns);
    sp_json_number(&pending, "min_dur_ns", rollup->min_dur_ns);
    sp_json_number(&pending, "max_dur_ns", rollup->max_dur_ns);
    sp_text_add(&pending, "}\n");
}

static void add_opening_lines(void)
{
    const struct sp_identity *identity = sp_identity();
    sp_text_add(&pending, "{\"type\":\"process\"");
    sp_json_number(&pending, "format", SP_FORMAT);
    sp_json_string(&pending, "version", SP_VERSION);
    sp_json_string(&pending, "host", identity->host);
    sp_json_number(&pending, "pid", identity->pid);
    sp_json_number(&pending, "rank", identity->rank);
    if (identity->world_size > 0)
        sp_json_number(&pending, "world_size", identity->world_size);
    if (*identity->actor.class_name)
        sp_json_string(&pending, "role", identity->actor.class_name);
    if (*identity->actor.name)
        sp_json_string(&pending, "actor", identity->actor.name);
    sp_text_add(&pending, sp_text_string(&description));
    sp_text_add(&pending, "}\n");
    sp_text_add(&pending, sp_text_string(&window_lines));
    for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++) {
        if (rollups[phase].steps > 0)
            add_rollup(phase, &rollups[phase]);
    }
}

static int write_pending(void)
{
    int error = pending.failed ? ENOMEM : sp_file_write(&file, pending.data, pending.length);
    file_bytes += pending.length;
    sp_text_reset(&pending);
    return error;
}

static int create_file(const char *stem, const char *suffix)
{
    int error = sp_file_create(&file, stem, suffix);
    file_bytes = 0;
    add_opening_lines();
    return error;
}

static int open_ledger(void)
{
    struct sp_text stem = {0};
    sp_text_format(&stem, "%s/%s", sp_output_folder(), sp_identity()->stem);
    int error = stem.failed ? ENOMEM : create_file(stem.data, ".jsonl");
    sp_text_free(&stem);
    return error;
}

static int rotate(void)
{
    sp_file_close(&file);
    struct sp_text path = file.path;
    file.path = (struct sp_text){0};
    struct sp_text older = {0};
    sp_text_format(&older, "%s.1", path.data);
    int error = rename(path.data, sp_text_string(&older)) == 0 ? create_file(path.data, "") : errno;
    sp_text_free(&older);
    sp_text_free(&path);
    return error;
}

/* A schedule can have no end, so the older half goes once there are too many. */
static void keep_window_line(const char *json)
{
    sp_text_add(&window_lines, json);
    if (window_lines.length <= MOST_WINDOW_BYTES || window_lines.failed)
        return;
    struct sp_text newer = {0};
    sp_text_add(&newer, strchr(window_lines.data + window_lines.length / 2, '\n') + 1);
    sp_text_free(&window_lines);
    window_lines = newer;
}

static int add_line(const struct line *line)
{
    if (line->kind == LINE_STEP)
        add_step(&line->step);
    else
        sp_text_add(&pending, line->json);
    if (line->kind == LINE_RECOUNT)
        rollups[line->step.phase] = (struct rollup){0};
    if (line->kind == LINE_WINDOW)
        keep_window_line(line->json);

    bool full = file_bytes + pending.length >= ROTATE_BYTES;
    int error = full || pending.length >= WRITE_BYTES ? write_pending() : 0;
    return full && !error ? rotate() : error;
}

static struct queue take_queue(bool with_lines)
{
    pthread_mutex_lock(&lock);
    struct queue taken = {.messages = queue.messages};
    if (with_lines)
        taken = queue;
    memset(&queue.messages, 0, sizeof queue.messages);
    if (with_lines)
        queue = (struct queue){0};
    pthread_mutex_unlock(&lock);
    return taken;
}

static void print_messages(struct queue *taken)
{
    SP_VEC_EACH (message, &taken->messages) {
        sp_log_write(message->level, message->text);
        free(message->text);
    }
    SP_VEC_FREE(&taken->messages);
}

int sp_ledger_flush(void)
{
    bool writable = sp_identity_is_fixed() && !broken;
    struct queue taken = take_queue(writable || broken);
    int error = writable && file.path.length == 0 ? open_ledger() : 0;
    print_messages(&taken);
    SP_VEC_EACH (line, &taken.lines) {
        if (writable && !error)
            error = add_line(line);
        free(line->json);
    }
    SP_VEC_FREE(&taken.lines);
    if (writable && !error)
        error = write_pending();
    if (writable && taken.dropped_lines > 0)
        sp_log(SP_LOG_INFO, "the ledger fell behind, and lacks %" PRIu64 " lines",
               taken.dropped_lines);
    broken = broken || error;
    return error;
}

void sp_ledger_close(void)
{
    sp_ledger_flush();
    if (file.path.length > 0)
        sp_file_close(&file);
    broken = true;
}

void sp_ledger_abandon(void)
{
    struct queue taken = take_queue(false);
    print_messages(&taken);
}
