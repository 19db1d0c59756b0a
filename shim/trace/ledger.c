#include "trace/ledger.h"

#include "base/clock.h"
#include "base/mishap.h"
#include "base/vec.h"
#include "base/version.h"
#include "trace/carryover.h"
#include "trace/file.h"
#include "trace/json.h"
#include "trace/output.h"
#include "trace/rollup.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#define ROTATE_BYTES UINT64_C(16000000)
#define MOST_QUEUED_STEPS 200000 /* for a disk that has stalled */
#define MOST_QUEUED_LINES 250000 /* of any type: a gated schedule can have windows without end */
#define WRITE_BYTES 65536
#define MOST_PENDING_BYTES 8000000 /* for a disk that stays full */

struct line {
    enum {
        LINE_STEP,
        LINE_RECOUNT,
        LINE_WINDOW,
        LINE_LASTING,
        LINE_OTHER
    } kind;
    uint32_t details; /* LINE_WINDOW: the length of its last members, which can be dropped */
    char *json;       /* all but LINE_STEP */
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

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct queue queue;

/* The rest belongs to the flushing thread. */
static struct sp_text description;
static struct sp_text pending; /* what the file lacks; after a short write it starts in mid-line */
static struct sp_file file, older_file;
static uint64_t whole_lines_length; /* of the file */
static uint64_t lasting_lines;
static bool opened, failing, closed;
static bool has_gap; /* lines after `pending` have been left out, for want of room */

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

static void queue_json(struct line line, const char *type, const struct sp_text *members)
{
    if (!members->failed &&
        asprintf(&line.json, "{\"type\":\"%s\"%s}\n", type, sp_text_string(members)) > 0)
        queue_line(line);
    else
        sp_mishap_note_no_memory();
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
    sp_text_free(&members);
}

void sp_ledger_line(const char *type, const struct sp_text *members)
{
    queue_json((struct line){.kind = LINE_OTHER}, type, members);
}

void sp_ledger_lasting(const char *type, const struct sp_text *members)
{
    queue_json((struct line){.kind = LINE_LASTING}, type, members);
}

void sp_ledger_window(const char *members, const char *details)
{
    struct sp_text copy = {0};
    sp_text_format(&copy, "%s%s", members, details);
    queue_json((struct line){.kind = LINE_WINDOW, .details = (uint32_t)strlen(details)}, "window",
               &copy);
    sp_text_free(&copy);
}

void sp_ledger_note(enum sp_log_level level, const char *message)
{
    struct sp_text members = {0};
    sp_json_string(&members, "text", message);
    queue_json((struct line){.kind = LINE_OTHER}, "note", &members);
    sp_text_free(&members);

    struct message copy = {level, strdup(message)};
    pthread_mutex_lock(&lock);
    bool full = queue.messages.count >= MOST_QUEUED_LINES;
    bool queued = !full && copy.text && SP_VEC_PUSH(&queue.messages, copy);
    pthread_mutex_unlock(&lock);
    if (queued)
        return;
    free(copy.text);
    /* With no memory, waiting for stderr is better than saying nothing. */
    if (!full)
        sp_log_write(level, message);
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
    sp_rollup_step(step);
}

static void add_opening_lines(void)
{
    sp_text_add(&pending, "{\"type\":\"process\"");
    sp_json_number(&pending, "format", SP_FORMAT);
    sp_json_string(&pending, "version", SP_VERSION);
    sp_identity_add_members(&pending);
    sp_text_add(&pending, sp_text_string(&description));
    sp_text_add(&pending, "}\n");
    sp_carryover_add_lines(&pending);
}

static int create_file(void)
{
    struct sp_text stem = {0};
    sp_text_format(&stem, "%s/%s", sp_output_folder(), sp_identity()->stem);
    int error = stem.failed ? ENOMEM : sp_file_create(&file, stem.data, SP_LEDGER_SUFFIX);
    sp_text_free(&stem);
    whole_lines_length = 0;
    if (!error)
        sp_file_hold(&file);
    return error;
}

/* What does not get out is kept, so the next write goes on from the very byte. */
static int write_pending(void)
{
    if (pending.failed)
        return ENOMEM;
    int error = file.path.length == 0 ? create_file() : 0;
    if (error || pending.length == 0)
        return error;
    uint64_t before = file.length;
    error = sp_file_write(&file, pending.data, pending.length);
    size_t written = (size_t)(file.length - before);
    const char *newline = memrchr(pending.data, '\n', written);
    if (newline)
        whole_lines_length = before + (uint64_t)(newline + 1 - pending.data);
    pending.length -= written;
    memmove(pending.data, pending.data + written, pending.length + 1);
    return error;
}

/* Only our own older part is replaced. If it cannot move, the next part takes another name. */
static void rotate(void)
{
    sp_file_remove(&older_file);
    sp_file_free(&older_file);
    sp_file_close(&file);
    char *path = strdup(sp_text_string(&file.path));
    if (path)
        sp_file_move(&file, path, "");
    free(path);
    older_file = file;
    file = (struct sp_file){0};
    add_opening_lines();
}

static void stop_writing(void)
{
    if (file.length > whole_lines_length)
        sp_file_cut(&file, whole_lines_length);
    sp_file_free(&file);
    sp_file_free(&older_file);
    sp_text_free(&pending);
    closed = true;
}

/* By its serial, a reader of both parts knows a line that it has met. */
static void add_lasting(const char *json)
{
    size_t start = pending.length;
    sp_text_bytes(&pending, json, strlen(json) - strlen(SP_LEDGER_LINE_END));
    sp_json_number(&pending, "serial", ++lasting_lines);
    sp_text_add(&pending, SP_LEDGER_LINE_END);
    if (!pending.failed)
        sp_carryover_lasting(pending.data + start);
}

static void add_line(const struct line *line)
{
    if (line->kind == LINE_STEP)
        add_step(&line->step);
    else if (line->kind == LINE_LASTING)
        add_lasting(line->json);
    else
        sp_text_add(&pending, line->json);
    if (line->kind == LINE_RECOUNT)
        sp_rollup_forget(line->step.phase);
    if (line->kind == LINE_WINDOW)
        sp_carryover_window(line->json, line->details);
}

/* What outlives a rotation is still kept, so that the next part can sum up the gap. */
static void add_line_if_it_fits(const struct line *line)
{
    size_t length = pending.length;
    if (!has_gap && length > MOST_PENDING_BYTES) {
        has_gap = true;
        sp_log(SP_LOG_INFO, "until the ledger can be written again, steps are only summed up");
    }
    add_line(line);
    if (has_gap && !pending.failed)
        pending.data[pending.length = length] = '\0';
}

static int close_gap(void)
{
    int error = write_pending();
    if (!error) {
        has_gap = false;
        rotate();
    }
    return error;
}

static int write_if_due(void)
{
    bool full = file.length + pending.length >= ROTATE_BYTES;
    int error = full || pending.length >= WRITE_BYTES ? write_pending() : 0;
    if (full && !error)
        rotate();
    return error;
}

static int write_lines(const struct queue *taken)
{
    if (!opened)
        add_opening_lines();
    opened = true;
    int error = has_gap ? close_gap() : 0;
    SP_VEC_EACH (line, &taken->lines) {
        add_line_if_it_fits(line);
        if (!error)
            error = write_if_due();
    }
    if (!error)
        error = write_pending();
    if (pending.failed)
        stop_writing();
    return error;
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
    bool writable = sp_identity_is_fixed() && !closed;
    struct queue taken = take_queue(writable || closed);
    print_messages(&taken);
    int error = writable ? write_lines(&taken) : 0;
    SP_VEC_EACH (line, &taken.lines)
        free(line->json);
    SP_VEC_FREE(&taken.lines);
    if (writable && taken.dropped_lines > 0)
        sp_log(SP_LOG_INFO, "the ledger fell behind, and lacks %" PRIu64 " lines",
               taken.dropped_lines);
    if (writable && failing && !error)
        sp_log(SP_LOG_INFO, "the ledger is being written again");
    bool is_news = error && !failing;
    failing = error != 0;
    return is_news ? error : 0;
}

void sp_ledger_close(void)
{
    sp_ledger_flush();
    stop_writing();
}

void sp_ledger_abandon(void)
{
    struct queue taken = take_queue(false);
    print_messages(&taken);
}
