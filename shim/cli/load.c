#include "cli/load.h"

#include "cli/meter.h"
#include "cli/paths.h"
#include "trace/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_BYTES 65536
#define WRITER_WAIT_MS 2000

#define START(bytes) bytes, sizeof(bytes) - 1

/* What people are likely to give in place of a trace. */
static const struct {
    const char *start;
    size_t length;
    const char *verdict;
} lookalikes[] = {
    {START("NVIDIA Tegra Profiler Report"), "it is a report of Nsight Systems, for nsys to open"},
    {START("SQLite format 3"), "it is an SQLite database, not a trace"},
    {START("PK\3\4"), "it is a zip archive. Unpack it first"},
    {START("\x28\xb5\x2f\xfd"), "it is compressed by zstd. Unpack it first"},
    {START("\3757zXZ"), "it is compressed by xz. Unpack it first"},
    {START("BZh"), "it is compressed by bzip2. Unpack it first"},
    {START("{\"type\":\"process\""), "it is a ledger, not a trace"},
    {START("<"), "it is HTML or XML, not a trace"},
    {START("version https://git-lfs"), "it is a pointer of Git LFS. Run git lfs pull"},
};

static const char *message(const struct sp_input_file *file, const char *cause)
{
    return sp_format("cannot read %s: %s", sp_shown(file->path), cause);
}

/* A plain open() would wait for ever on a FIFO that nobody writes to. */
static int open_fifo(const char *path)
{
    struct pollfd fifo = {.fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), .events = POLLIN};
    if (fifo.fd >= 0) {
        poll(&fifo, 1, WRITER_WAIT_MS);
        fcntl(fifo.fd, F_SETFL, O_RDONLY);
    }
    return fifo.fd;
}

static const char *lookalike(const char *bytes, size_t count)
{
    for (size_t i = 0; i < SP_COUNT(lookalikes); i++) {
        if (count >= lookalikes[i].length &&
            memcmp(bytes, lookalikes[i].start, lookalikes[i].length) == 0)
            return lookalikes[i].verdict;
    }
    return NULL;
}

static const char *feed_all(int descriptor, const char *label, struct sp_trace_reader *reader)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return strerror(errno);
    if (isatty(descriptor))
        return "it is a terminal";
    /* A file is not read beyond its first length, or a fast writer would never be caught. */
    uint64_t length = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : UINT64_MAX;
    struct sp_meter meter = sp_meter_start(label, length);
    const char *problem = NULL;
    uint64_t done = 0;
    while (done < length) {
        char bytes[READ_BYTES];
        ssize_t count = read(descriptor, bytes, sizeof bytes);
        if (count < 0)
            problem = strerror(errno);
        else if (done == 0)
            problem = lookalike(bytes, (size_t)count);
        if (count <= 0 || problem)
            break;
        done += (uint64_t)count;
        if (!sp_trace_reader_feed(reader, bytes, (size_t)count))
            break;
        if (S_ISREG(status.st_mode))
            sp_meter_show(&meter, done);
    }
    sp_meter_end(&meter);
    if (problem || done > 0)
        return problem;
    return S_ISFIFO(status.st_mode) ? "it is a pipe, and nothing is written to it" : "it is empty";
}

const char *sp_feed(const struct sp_input_file *file, struct sp_trace_reader *reader)
{
    struct stat status;
    bool is_fifo = !file->output && stat(file->path, &status) == 0 && S_ISFIFO(status.st_mode);
    int descriptor = is_fifo ? open_fifo(file->path) : sp_input_open(file);
    if (descriptor < 0)
        return message(file, sp_error_text(errno));
    const char *problem = feed_all(descriptor, sp_file_name(file->path), reader);
    close(descriptor);
    return problem ? message(file, problem) : NULL;
}

static const char *load(const struct sp_input_file *file, struct sp_recording *recording,
                        struct sp_origin *origin, bool mends)
{
    struct sp_recorder recorder;
    if (!sp_recorder_open(&recorder, recording, mends))
        sp_out_of_memory();
    const char *unread = sp_feed(file, recorder.reader);
    bool may_mend = !mends && strcmp(sp_trace_reader_problem(recorder.reader), SP_BAD_JSON) == 0;
    const char *refusal = sp_recorder_finish(&recorder, origin);
    if (!unread && !may_mend)
        return refusal ? message(file, refusal) : NULL;
    sp_recording_free(recording);
    *recording = (struct sp_recording){.rank = SP_NO_RANK};
    return unread ? unread : load(file, recording, origin, true);
}

/* Mending costs time, so it is a second attempt, where the file allows one. */
const char *sp_load(const struct sp_input_file *file, struct sp_recording *recording,
                    struct sp_origin *origin)
{
    struct sp_origin unwanted;
    return load(file, recording, origin ? origin : &unwanted, !sp_is_file(file->path));
}
