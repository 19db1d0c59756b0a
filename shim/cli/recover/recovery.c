#include "cli/recover/recovery.h"

#include "cli/interruption.h"
#include "cli/message.h"
#include "cli/meter.h"
#include "cli/paths.h"
#include "cli/recover/ledgers.h"
#include "cli/recover/partial.h"
#include "trace/closing.h"
#include "trace/json.h"
#include "trace/output.h"
#include "trace/timeline.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define READ_BYTES 65536
#define COMPRESS_BYTES 131072
#define UNFINISHED_SUFFIX ".recovering"
#define GZIP_TRAILER_BYTES 8
#define STILL_WRITTEN \
    "it is still being written, or being recovered. For a copy of it so far, add --force"

struct recovery {
    const struct sp_recovery_options *options;
    struct sp_partial partial;
    struct sp_run target; /* the run's own folder, or its counterpart under --into */
    const char *problem;  /* the first; it ends the recovery */

    const char *stem, *role;
    uint64_t started_ns;
    bool writer_lives, writer_is_dead; /* neither, if it cannot be told */

    enum sp_trace_state state;
    struct sp_remains remains;
    struct sp_found_ledger ledger;
    const char *why;        /* NULL for a whole file */
    struct sp_text members; /* of the `window` line */

    struct sp_gzip gzip;
    struct sp_text pending;
    uint64_t events_written;
};

static bool give_up(struct recovery *recovery, const char *problem)
{
    if (!recovery->problem)
        recovery->problem = problem;
    return false;
}

static bool check_writing(struct recovery *recovery, int error, const char *folder)
{
    const char *advice = error == ELOOP ? "Remove the link, or give" : "Give";
    return !error ||
           give_up(recovery, sp_format("cannot write to %s: %s. %s another folder with --into",
                                       sp_shown(folder), sp_error_text(error), advice));
}

static bool compress_pending(struct recovery *recovery, enum sp_gzip_flush flush)
{
    struct sp_text *pending = &recovery->pending;
    int error = pending->failed ? ENOMEM : sp_folder_set_output(recovery->target.output);
    if (!error)
        error = sp_gzip_write(&recovery->gzip, pending->data, pending->length, flush);
    sp_text_reset(pending);
    return check_writing(recovery, error, recovery->target.path);
}

static const char *kept_text(const struct sp_text *text)
{
    return text->length > 0 ? sp_format("%s", text->data) : NULL;
}

static const char *as_folder_name(const char *name)
{
    struct sp_text text = {0};
    sp_output_add_name(&text, name);
    return sp_keep(&text);
}

/* Files from before the header had stepprofWindow say as much in their names. */
static bool identify(struct recovery *recovery, const struct sp_trace_header *header)
{
    struct sp_partial_name parts = {0};
    if (header->phase.length > 0 && header->host.length > 0 && header->rank != SP_ABSENT &&
        header->pid != SP_ABSENT && header->first_step != SP_ABSENT) {
        const char *stem =
            sp_format("rank%" PRIu64 ".%s.%" PRIu64, header->rank, header->host.data, header->pid);
        parts = (struct sp_partial_name){stem, kept_text(&header->phase), header->first_step};
    } else if (!sp_partial_name_parse(recovery->partial.name, &parts)) {
        return give_up(recovery, "neither its header nor its name says which window it holds");
    }
    recovery->stem = as_folder_name(parts.stem);
    recovery->role = kept_text(&header->role);
    recovery->started_ns = header->started_ns;
    struct sp_remains *remains = &recovery->remains;
    remains->phase = parts.phase;
    remains->first_step = parts.first_step;
    remains->tool = kept_text(&header->tool);
    remains->base_unix_ns = header->base_unix_ns;
    remains->discrete = header->discrete;
    return true;
}

/* Some shared file systems keep locks to each node, so a free one proves a death only here. */
static bool judge_writer(struct recovery *recovery, const struct sp_trace_header *header)
{
    const struct sp_partial *partial = &recovery->partial;
    bool is_free = partial->lock == SP_LOCK_OURS || partial->lock == SP_LOCK_SHARED;
    recovery->writer_is_dead =
        is_free && !header->unlocked && sp_text_is(&header->host, sp_identity()->host);
    if (!recovery->writer_is_dead && !recovery->writer_lives)
        recovery->writer_lives = !sp_partial_stays_quiet(partial);
    return !recovery->writer_lives || recovery->options->force || give_up(recovery, STILL_WRITTEN);
}

static bool take_header(void *context, const struct sp_trace_header *header)
{
    struct recovery *recovery = context;
    if (!identify(recovery, header) || !judge_writer(recovery, header))
        return false;
    const char *name = recovery->partial.name;
    /* What a recovery left that was itself killed. */
    if (recovery->partial.lock == SP_LOCK_OURS)
        sp_run_remove(&recovery->target, sp_format("%s" UNFINISHED_SUFFIX, name));
    int error = sp_folder_set_output(recovery->target.output);
    if (!error)
        error = sp_gzip_create(&recovery->gzip, sp_format("%s/%s", recovery->target.path, name),
                               UNFINISHED_SUFFIX);
    sp_text_bytes(&recovery->pending, header->json.data, header->json.length);
    return check_writing(recovery, error, recovery->target.path);
}

static bool take_event(void *context, const struct sp_trace_event *event)
{
    struct recovery *recovery = context;
    if (!sp_remains_take_event(&recovery->remains, event))
        return true;
    sp_text_add(&recovery->pending, recovery->events_written++ ? ",\n" : "\n");
    sp_text_bytes(&recovery->pending, event->json.data, event->json.length);
    return recovery->pending.length < COMPRESS_BYTES || compress_pending(recovery, SP_GZIP_MORE);
}

static void read_partial(struct recovery *recovery, struct sp_trace_reader *reader)
{
    const struct sp_partial *partial = &recovery->partial;
    struct sp_meter meter = sp_meter_start(partial->name, (uint64_t)partial->status.st_size);
    /* Not beyond its first length, or a fast writer would never be caught up with. */
    for (off_t done = 0; done < partial->status.st_size;) {
        char bytes[READ_BYTES];
        ssize_t count = read(partial->descriptor, bytes, sizeof bytes);
        if (count < 0)
            give_up(recovery, strerror(errno));
        if (sp_was_interrupted())
            give_up(recovery, "interrupted");
        if (count <= 0 || recovery->problem || !sp_trace_reader_feed(reader, bytes, (size_t)count))
            break;
        done += count;
        sp_meter_show(&meter, (uint64_t)done);
    }
    sp_meter_end(&meter);
    recovery->state = sp_trace_reader_finish(reader);
}

static bool check_reading(struct recovery *recovery)
{
    if (recovery->state == SP_TRACE_NO_MEMORY || recovery->remains.out_of_memory)
        return give_up(recovery, "out of memory");
    if (recovery->state == SP_TRACE_FOREIGN)
        return give_up(recovery, "it is not a stepprof trace, or its start is damaged");
    if (recovery->remains.untimed_slices > 0 && recovery->state != SP_TRACE_CORRUPT)
        recovery->state = SP_TRACE_DAMAGED;
    if (recovery->remains.slices == 0 && recovery->state != SP_TRACE_WHOLE)
        return give_up(recovery, recovery->state == SP_TRACE_CUT
                                     ? "it ends before its first event"
                                     : "it is damaged before its first event");
    if (sp_partial_has_changed(&recovery->partial)) {
        recovery->writer_lives = true;
        recovery->writer_is_dead = false;
    }
    if (recovery->writer_lives && !recovery->options->force)
        return give_up(recovery, STILL_WRITTEN);
    return !recovery->problem;
}

static const char *why_incomplete(const struct recovery *recovery)
{
    const char *cause = "the process ended before the window was written";
    if (recovery->writer_lives)
        cause = "it was copied while the window was being written";
    else if (recovery->remains.first_step == SP_UNKNOWN_STEP)
        cause = "the process ended before its steps were known";
    if (recovery->state == SP_TRACE_CORRUPT)
        return "the file's checksum was wrong, so any event may be";
    return recovery->state == SP_TRACE_DAMAGED ? sp_format("%s, and its file was damaged", cause)
                                               : cause;
}

/* A file that only missed its rename keeps its own step slices and verdict. */
static void close_as_written(struct recovery *recovery, const struct sp_trace_closing *closing)
{
    struct sp_remains *remains = &recovery->remains;
    remains->last_step = closing->last_step;
    sp_text_format(&recovery->pending, "%s\n%s\n", sp_text_string(&remains->step_slices),
                   closing->json.data);
    sp_text_format(&recovery->members, ",%.*s", (int)closing->object.length - 2,
                   closing->object.data + 1);
    for (char *at = recovery->members.data; at && (at = strpbrk(at, "\r\n"));)
        *at = ' ';
}

static void close_anew(struct recovery *recovery)
{
    recovery->why = why_incomplete(recovery);
    sp_remains_close(&recovery->remains, recovery->why, &recovery->pending, &recovery->members);
    sp_trace_add_closing(&recovery->pending, sp_text_string(&recovery->members));
}

static bool finish_trace(struct recovery *recovery, const struct sp_trace_closing *closing)
{
    recovery->ledger = sp_ledgers_read(recovery->partial.run, recovery->stem, recovery->started_ns,
                                       &recovery->remains);
    if (recovery->state == SP_TRACE_WHOLE && closing->last_step == SP_ABSENT)
        return give_up(recovery, "it is not a stepprof trace");
    if (recovery->state == SP_TRACE_WHOLE)
        close_as_written(recovery, closing);
    else
        close_anew(recovery);
    if (recovery->remains.out_of_memory || recovery->members.failed)
        return give_up(recovery, "out of memory");
    /* On the disk before the partial file goes. */
    return compress_pending(recovery, SP_GZIP_FINISH) &&
           check_writing(recovery, sp_file_sync(&recovery->gzip.file), recovery->target.path) &&
           check_writing(recovery, sp_file_close(&recovery->gzip.file), recovery->target.path);
}

static const char *window_folder(const struct recovery *recovery)
{
    const struct sp_remains *remains = &recovery->remains;
    const char *role = recovery->role ? recovery->role : recovery->ledger.role;
    const char *name = as_folder_name(remains->phase);
    if (remains->first_step != SP_UNKNOWN_STEP)
        name = sp_format("%s-%" PRIu64 "-%" PRIu64, name, remains->first_step, remains->last_step);
    return role ? sp_format("%s/%s", as_folder_name(role), name) : name;
}

/* By gzip's trailer: the checksum and the length of the text. */
static bool has_same_text(int descriptor, const z_stream *ours)
{
    unsigned char trailer[GZIP_TRAILER_BYTES];
    off_t start = lseek(descriptor, -GZIP_TRAILER_BYTES, SEEK_END);
    if (start < 0 || pread(descriptor, trailer, sizeof trailer, start) != sizeof trailer)
        return false;
    uint64_t theirs = 0;
    for (size_t i = sizeof trailer; i-- > 0;)
        theirs = theirs << 8 | trailer[i];
    return theirs == ((uint64_t)ours->total_in << 32 | (uint32_t)ours->adler);
}

/* The same trace, from an earlier recovery or from a writer that died in mid-rename; or NULL. */
static const char *find_twin(const struct recovery *recovery, const char *stem)
{
    for (int attempt = 0;; attempt++) {
        const char *number = attempt ? sp_format(".%d", attempt) : "";
        const char *path = sp_format("%s%s" SP_TRACE_SUFFIX, stem, number);
        int descriptor = sp_run_open(&recovery->target, path, O_RDONLY);
        if (descriptor < 0)
            return NULL;
        bool is_twin = has_same_text(descriptor, &recovery->gzip.stream);
        close(descriptor);
        if (is_twin)
            return path;
    }
}

/* Returns its path in the run's folder, or NULL. */
static const char *publish(struct recovery *recovery, bool *is_new)
{
    const char *run = recovery->target.path;
    const char *stem = sp_format("%s/%s", window_folder(recovery), recovery->stem);
    const char *twin = find_twin(recovery, stem);
    if (twin)
        return twin;
    const char *path = sp_format("%s/%s", run, stem);
    struct sp_file *file = &recovery->gzip.file;
    *is_new =
        check_writing(recovery, sp_file_move(file, path, SP_TRACE_SUFFIX), sp_folder_of(path));
    return *is_new ? sp_format("%s", file->path.data + strlen(run) + 1) : NULL;
}

static void record_in_ledger(struct recovery *recovery, const char *trace)
{
    const struct sp_found_ledger *ledger = &recovery->ledger;
    if (!ledger->name || recovery->options->into || recovery->writer_lives)
        return;
    SP_VEC_EACH (listed, &ledger->traces) {
        if (strcmp(*listed, trace) == 0)
            return;
    }
    sp_json_string(&recovery->members, "trace", trace);
    const char *line = sp_format("{\"type\":\"window\"%s}", sp_keep(&recovery->members));
    int error = sp_ledgers_append(recovery->partial.run, ledger->name, line);
    if (error)
        sp_warn("the ledger %s does not list it: %s", sp_shown(ledger->name),
                error == EBUSY ? "its process is still running" : sp_error_text(error));
}

/* Returns why the partial file stays, or NULL. */
static const char *dispose_of_partial(const struct recovery *recovery)
{
    if (recovery->options->into)
        return "--into changes nothing there";
    if (recovery->writer_lives)
        return "it is still being written";
    if (recovery->state != SP_TRACE_WHOLE && recovery->state != SP_TRACE_CUT)
        return "its damaged part is not in the trace";
    if (!recovery->writer_is_dead)
        return "it cannot be told from here whether its process has ended";
    int error = sp_run_remove(recovery->partial.run, recovery->partial.name);
    return error && error != ENOENT ? sp_error_text(error) : NULL;
}

static void report(const struct recovery *recovery, const char *trace, bool is_new,
                   const char *why_kept)
{
    struct sp_text text = {0};
    sp_text_format(&text, "%s %s", is_new ? "recovered" : "had already recovered",
                   sp_shown(recovery->partial.name));
    if (is_new && recovery->why) {
        sp_summary_report(&recovery->remains.summary, &text);
        sp_text_format(&text, "\n  incomplete: %s", recovery->why);
        if (recovery->remains.first_step != SP_UNKNOWN_STEP && !recovery->remains.last_step_ended)
            sp_text_format(&text,
                           "\n  the end of step %" PRIu64
                           " is not known. Under the auto marker, it "
                           "may hold the start of later steps",
                           recovery->remains.last_step);
    } else if (is_new) {
        sp_text_add(&text, "\n  it lacked only its final name");
    }
    if (is_new && !recovery->ledger.name)
        sp_text_add(&text, "\n  no ledger of its process could be read beside it");
    if (why_kept)
        sp_text_format(&text, "\n  the partial file stays: %s", why_kept);
    sp_say("%s", sp_keep(&text));
    printf("%s/%s\n", recovery->target.path, trace);
}

static void recover_open_file(struct recovery *recovery)
{
    static const struct sp_trace_visitor visitor = {.header = take_header, .event = take_event};
    struct sp_trace_reader *reader = sp_trace_reader_open(&visitor, recovery);
    if (!reader)
        sp_out_of_memory();
    sp_remains_init(&recovery->remains);
    read_partial(recovery, reader);
    bool is_new = false;
    const char *trace = NULL;
    if (check_reading(recovery) && finish_trace(recovery, sp_trace_reader_closing(reader)))
        trace = publish(recovery, &is_new);
    sp_gzip_close(&recovery->gzip);
    if (!is_new && sp_folder_set_output(recovery->target.output) == 0)
        sp_file_remove(&recovery->gzip.file);
    if (trace) {
        record_in_ledger(recovery, trace);
        report(recovery, trace, is_new, dispose_of_partial(recovery));
    }
    sp_file_free(&recovery->gzip.file);
    sp_text_free(&recovery->pending);
    sp_text_free(&recovery->members);
    sp_remains_free(&recovery->remains);
    sp_trace_reader_free(reader);
}

static struct sp_run counterpart(const struct sp_run *run, const char *output)
{
    const char *real = sp_real_path(run->path);
    const char *name = real && real[1] ? sp_file_name(real) : "recovered";
    return (struct sp_run){.output = output, .path = sp_format("%s/%s", output, name)};
}

bool sp_recover(const struct sp_run *run, const char *name,
                const struct sp_recovery_options *options)
{
    struct recovery recovery = {
        .options = options,
        .target = options->into ? counterpart(run, options->into) : *run,
    };
    int error = sp_partial_open(&recovery.partial, run, name);
    /* Its writer, or another recovery, has finished it since it was listed. */
    if (error == ENOENT)
        return true;
    if (error) {
        give_up(&recovery, error == ENODEV ? "it is not a regular file" : sp_error_text(error));
    } else {
        recovery.writer_lives = recovery.partial.lock == SP_LOCK_HELD;
        if (recovery.writer_lives && !options->force)
            give_up(&recovery, STILL_WRITTEN);
        else
            recover_open_file(&recovery);
        close(recovery.partial.descriptor);
    }
    if (recovery.problem)
        sp_say("%s/%s was left as it is: %s", sp_shown(run->path), sp_shown(name),
               recovery.problem);
    return !recovery.problem;
}
