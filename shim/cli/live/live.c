#include "cli/live/live.h"

#include "base/clock.h"
#include "base/proc.h"
#include "cli/message.h"
#include "cli/paths.h"
#include "cli/report/phrases.h"
#include "cli/runs/file_names.h"
#include "settings/processes.h"
#include "trace/folder.h"
#include "trace/ledger.h"
#include "trace/recording.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* A rotated part is .1, unless that name was another's. */
#define MOST_PARTS 4

struct reading {
    struct sp_live *live;
    struct sp_live_ledger *ledger;
};

static bool take_record(void *context, const struct sp_ledger_record *record)
{
    const struct reading *reading = context;
    sp_live_process_take(&reading->ledger->process, record);
    if (reading->live->visit)
        reading->live->visit(reading->live->context, reading->ledger, record);
    return true;
}

static int open_part(int folder, const char *stem, unsigned long part, struct stat *status)
{
    char name[NAME_MAX + 1];
    (void)snprintf(name, sizeof name, part ? "%s" SP_LEDGER_SUFFIX ".%lu" : "%s" SP_LEDGER_SUFFIX,
                   stem, part);
    return sp_open_regular(folder, name, O_RDONLY, status);
}

static int read_part(struct sp_live *live, struct sp_live_ledger *ledger, int descriptor,
                     const struct stat *status)
{
    struct reading reading = {live, ledger};
    live->reader.visit = take_record;
    live->reader.context = &reading;
    int error = sp_tail_read(&ledger->tail, descriptor, status, !live->visit, &live->reader);
    live->reader.context = NULL;
    return error;
}

/* What it gained before it was moved aside. */
static void finish_rotated_part(struct sp_live *live, struct sp_live_ledger *ledger, int folder)
{
    for (unsigned long part = 1; part <= MOST_PARTS; part++) {
        struct stat status;
        int descriptor = open_part(folder, ledger->stem, part, &status);
        if (descriptor < 0)
            continue;
        if (!sp_tail_is_replaced(&ledger->tail, &status))
            read_part(live, ledger, descriptor, &status);
        close(descriptor);
    }
}

/* Some file systems keep locks to each node, and some have none, so its pid must be gone too. */
bool sp_has_died(const char *its_host, uint64_t pid, int descriptor)
{
    char host[HOST_NAME_MAX + 1] = "";
    struct flock whole = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    if (pid == 0 || pid > INT_MAX || gethostname(host, HOST_NAME_MAX) != 0 ||
        strcmp(its_host, host) != 0 || fcntl(descriptor, F_OFD_GETLK, &whole) != 0 ||
        whole.l_type != F_UNLCK)
        return false;
    struct sp_text line = {0};
    sp_proc_read(&line, (pid_t)pid, "stat");
    const char *after_name = strrchr(sp_text_string(&line), ')');
    bool is_gone = !after_name || sp_starts_with(after_name, ") Z");
    sp_text_free(&line);
    return is_gone;
}

static uint64_t wall_now(void)
{
    return sp_now() + sp_clock_wall_offset();
}

static void note_date(struct sp_live *live, struct sp_live_ledger *ledger,
                      const struct stat *status, bool is_new)
{
    uint64_t before = ledger->looked_at;
    ledger->looked_at = sp_now();
    ledger->file_ns = (uint64_t)status->st_mtim.tv_sec * SP_SECOND + status->st_mtim.tv_nsec;
    if (is_new || before == 0)
        return;
    ledger->has_grown = true;
    /* Where each node dates its own files, the earliest clock makes no rank seem quieter. */
    int64_t ahead = (int64_t)(ledger->file_ns - wall_now());
    live->dates_ahead_ns = live->knows_dates ? SP_MIN(live->dates_ahead_ns, ahead) : ahead;
    live->knows_dates = true;
}

static void read_ledger(struct sp_live *live, struct sp_live_ledger *ledger, int folder)
{
    struct stat status;
    int descriptor = open_part(folder, ledger->stem, ledger->part, &status);
    /* Between the listing and now, it may have been moved aside. */
    ledger->error = descriptor < 0 && errno != ENOENT ? errno : 0;
    if (descriptor < 0)
        return;
    struct sp_tail before = ledger->tail;
    if (sp_tail_is_replaced(&before, &status))
        finish_rotated_part(live, ledger, folder);
    ledger->error = read_part(live, ledger, descriptor, &status);
    if (!before.has_file || before.inode != status.st_ino || before.size != ledger->tail.size)
        note_date(live, ledger, &status, !before.has_file);
    /* If it has grown meanwhile, that may be its `end` line. */
    const struct sp_live_process *process = &ledger->process;
    ledger->is_dead = process->end == SP_LIVE_GOING &&
                      sp_has_died(sp_text_string(&process->host), process->pid, descriptor) &&
                      fstat(descriptor, &status) == 0 &&
                      (uint64_t)status.st_size == ledger->tail.size;
    close(descriptor);
}

static uint64_t key_of(const struct sp_live *live, const struct sp_run *run, const char *stem)
{
    return (sp_hash_text(stem) + (uint64_t)(run - live->runs.items)) >> 1;
}

static void note_name(struct sp_live *live, const struct sp_run *run, const char *name)
{
    char stem[NAME_MAX + 1];
    size_t length = sp_ledger_stem_length(name);
    uint64_t rank = sp_rank_in_name(name);
    (void)snprintf(stem, sizeof stem, "%.*s", (int)length, name);
    if (length == 0 || rank == SP_NO_RANK || !sp_ranks_include(live->ranks, rank) ||
        (live->only_stem && strcmp(stem, live->only_stem) != 0))
        return;
    struct sp_live_ledger **slot = sp_map_put(&live->by_name, key_of(live, run, stem));
    if (!slot)
        sp_out_of_memory();
    if (!*slot) {
        if (!(*slot = calloc(1, sizeof **slot)) || !((*slot)->stem = strdup(stem)))
            sp_out_of_memory();
        (*slot)->run = run;
        (*slot)->rank = rank;
        SP_APPEND(&live->ledgers, *slot);
    }
    const char *rest = name + length + strlen(SP_LEDGER_SUFFIX);
    unsigned long part = *rest ? strtoul(rest + 1, NULL, 10) : 0;
    (*slot)->part = (*slot)->listed_in == live->polls ? SP_MIN((*slot)->part, part) : part;
    (*slot)->listed_in = live->polls;
}

static int poll_folder(struct sp_live *live, const struct sp_run *run)
{
    int folder = -1;
    int error = sp_run_open_folder(run, &folder);
    if (error)
        return error;
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    error = count < 0 ? errno : 0;
    for (int i = 0; i < count; i++) {
        note_name(live, run, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    SP_VEC_EACH (ledger, &live->ledgers) {
        if ((*ledger)->run == run && (*ledger)->listed_in == live->polls)
            read_ledger(live, *ledger, folder);
    }
    sp_folder_close(folder);
    return error;
}

static void free_ledger(struct sp_live_ledger *ledger)
{
    sp_live_process_free(&ledger->process);
    free(ledger->stem);
    free(ledger);
}

/* A listing can miss a file that is being renamed, so it takes two. */
static bool is_still_there(uint64_t key, void *value, void *context)
{
    (void)key;
    return (*(struct sp_live_ledger **)value)->listed_in + 1 >= ((struct sp_live *)context)->polls;
}

static void forget_removed(struct sp_live *live)
{
    sp_map_filter(&live->by_name, is_still_there, live);
    size_t kept = 0;
    SP_VEC_EACH (ledger, &live->ledgers) {
        if (is_still_there(0, (void *)ledger, live))
            live->ledgers.items[kept++] = *ledger;
        else
            free_ledger(*ledger);
    }
    live->ledgers.count = kept;
}

/* By our own clock, once it has been seen to grow. Until then its date has to serve. */
static void measure_quiet(struct sp_live *live)
{
    uint64_t now = sp_now();
    uint64_t date_now = wall_now() + (uint64_t)live->dates_ahead_ns;
    live->doubts_dates = false;
    SP_VEC_EACH (each, &live->ledgers) {
        struct sp_live_ledger *ledger = *each;
        if (ledger->looked_at == 0)
            continue;
        ledger->quiet_ns = now - ledger->looked_at;
        if (!ledger->has_grown && date_now > ledger->file_ns)
            ledger->quiet_ns = SP_MAX(ledger->quiet_ns, date_now - ledger->file_ns);
        live->doubts_dates |= !live->knows_dates && ledger->file_ns > date_now + SP_SECOND;
    }
}

static int by_rank(const void *left, const void *right)
{
    const struct sp_live_ledger *a = *(struct sp_live_ledger *const *)left;
    const struct sp_live_ledger *b = *(struct sp_live_ledger *const *)right;
    return a->rank != b->rank ? SP_ORDER(a->rank, b->rank) : strverscmp(a->stem, b->stem);
}

void sp_live_poll(struct sp_live *live)
{
    live->polls++;
    live->error = 0;
    size_t known = live->ledgers.count;
    SP_VEC_EACH (run, &live->runs) {
        int error = poll_folder(live, run);
        live->error = error ? error : live->error;
    }
    if (live->ledgers.count != known)
        SP_SORT(&live->ledgers, by_rank);
    if (!live->error)
        forget_removed(live);
    measure_quiet(live);
}

static void add_folder_of(struct sp_live *live, const struct sp_input_file *file)
{
    if (!file->output)
        sp_refuse("%s is not a ledger in a run's folder. Name that folder", sp_shown(file->path));
    const char *path = sp_folder_of(file->path);
    SP_VEC_EACH (run, &live->runs) {
        if (strcmp(run->path, path) == 0)
            return;
    }
    SP_APPEND(&live->runs, ((struct sp_run){.output = file->output, .path = path}));
}

void sp_live_open(struct sp_live *live, const struct sp_inputs *inputs)
{
    *live = (struct sp_live){.ranks = inputs->ranks, .by_name = SP_MAP_OF(struct sp_live_ledger *)};
    if (inputs->ledgers.count == 0)
        sp_fail("%s holds no ledger%s", sp_shown(inputs->title),
                inputs->ranks ? " of those ranks" : "");
    SP_VEC_EACH (file, &inputs->ledgers)
        add_folder_of(live, file);
    const char *name = sp_file_name(inputs->ledgers.items->path);
    if (inputs->is_one_file)
        live->only_stem = sp_format("%.*s", (int)sp_ledger_stem_length(name), name);
    sp_live_poll(live);
}

void sp_live_close(struct sp_live *live)
{
    SP_VEC_EACH (ledger, &live->ledgers)
        free_ledger(*ledger);
    SP_VEC_FREE(&live->ledgers);
    SP_VEC_FREE(&live->runs);
    sp_map_clear(&live->by_name);
    sp_ledger_reader_finish(&live->reader);
}

uint64_t sp_live_stepless_ns(const struct sp_live_ledger *ledger)
{
    return ledger->quiet_ns + (ledger->process.written_ns - ledger->process.stepped_ns);
}

uint64_t sp_live_waited_ns(const struct sp_live_ledger *ledger)
{
    const struct sp_live_process *process = &ledger->process;
    uint64_t since_ns = process->wait.since_ns;
    uint64_t written_ns =
        since_ns ? process->written_ns - SP_MIN(process->written_ns, since_ns) : 0;
    return SP_MAX(written_ns, process->wait.waited_ns) + ledger->quiet_ns;
}
