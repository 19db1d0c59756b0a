#include "cli/recover/ledgers.h"

#include "base/clock.h"
#include "base/thread.h"
#include "cli/paths.h"
#include "trace/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_BYTES 65536
/* Long enough for another recovery, which holds the lock for one line. */
#define LOCK_TRIES 20
#define LOCK_PAUSE (50 * SP_MS)

struct reading {
    uint64_t started_ns;
    struct sp_remains *remains;
    struct sp_found_ledger *found;
    bool is_its_ledger;
};

static bool take_record(void *context, const struct sp_ledger_record *record)
{
    struct reading *reading = context;
    if (!reading->is_its_ledger) {
        reading->is_its_ledger =
            sp_text_is(&record->type, "process") && record->started_ns == reading->started_ns;
        if (reading->is_its_ledger && record->role.length > 0)
            reading->found->role = sp_format("%s", record->role.data);
        return reading->is_its_ledger;
    }
    if (sp_text_is(&record->type, "window") && record->trace.length > 0)
        sp_words_add(&reading->found->traces, sp_format("%s", record->trace.data));
    sp_remains_take_ledger(reading->remains, record);
    return true;
}

static bool read_part(const struct sp_run *run, const char *name, struct reading reading)
{
    int descriptor = sp_run_open(run, name, O_RDONLY);
    if (descriptor < 0)
        return false;
    struct sp_ledger_reader reader = {.visit = take_record, .context = &reading};
    char bytes[READ_BYTES];
    for (ssize_t count; (count = read(descriptor, bytes, sizeof bytes)) > 0;) {
        if (!sp_ledger_reader_feed(&reader, bytes, (size_t)count))
            break;
    }
    sp_ledger_reader_finish(&reader);
    close(descriptor);
    return reading.is_its_ledger;
}

struct sp_found_ledger sp_ledgers_read(const struct sp_run *run, const char *stem,
                                       uint64_t started_ns, struct sp_remains *remains)
{
    struct sp_found_ledger found = {0};
    struct reading reading = {started_ns, remains, &found, false};
    const char *start = sp_format("%s%s", stem, started_ns == SP_ABSENT ? SP_LEDGER_SUFFIX : ".");
    /* The part that rotation moved aside comes first. */
    SP_VEC_EACH (name, &run->names) {
        if (sp_starts_with(*name, start) && strstr(*name + strlen(stem), SP_LEDGER_SUFFIX "."))
            read_part(run, *name, reading);
    }
    SP_VEC_EACH (name, &run->names) {
        if (sp_starts_with(*name, start) && sp_has_suffix(*name, SP_LEDGER_SUFFIX) &&
            read_part(run, *name, reading))
            found.name = *name;
    }
    return found;
}

static bool is_in_use(int descriptor)
{
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (fcntl(descriptor, F_OFD_SETLK, &whole) == 0 || (errno != EAGAIN && errno != EACCES))
            return false;
        sp_sleep(LOCK_PAUSE);
    }
    return true;
}

static int append(int descriptor, const char *line)
{
    struct stat status;
    char last = '\n';
    if (fstat(descriptor, &status) != 0 ||
        (status.st_size > 0 && pread(descriptor, &last, 1, status.st_size - 1) < 0))
        return errno;
    for (const char *rest = sp_format("%s%s\n", last == '\n' ? "" : "\n", line); *rest;) {
        ssize_t written = write(descriptor, rest, strlen(rest));
        if (written <= 0) {
            int error = written < 0 ? errno : ENOSPC;
            /* If even this fails, readers pass over the torn line. */
            (void)!ftruncate(descriptor, status.st_size);
            return error;
        }
        rest += written;
    }
    return 0;
}

int sp_ledgers_append(const struct sp_run *run, const char *name, const char *line)
{
    int descriptor = sp_run_open(run, name, O_RDWR | O_APPEND);
    if (descriptor < 0)
        return errno;
    int error = is_in_use(descriptor) ? EBUSY : append(descriptor, line);
    return close(descriptor) != 0 && !error ? errno : error;
}
