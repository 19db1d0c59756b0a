/* Reads a stream file whole, so that bad input is refused before any CUDA call. */
#include "replay/replay.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define MAX_THREADS 1024

enum column {
    TYPE,
    TIME,
    DURATION,
    THREAD,
    API,
    STREAM,
    KERNEL,
    GRID,
    BLOCK,
    BYTES,
    COPY_KIND,
    GPU_START,
    GPU_DURATION,
    COLUMN_COUNT
};

struct reader {
    struct script *script;
    size_t line;
    uint64_t threads[MAX_THREADS];
    struct kernel *unknown_kernel;
    bool skipping; /* the last C row was left out */
    char **skipped_apis;
    size_t skipped_count;
};

static char *read_file(const char *path, size_t *size)
{
    enum {
        CHUNK = 1 << 20
    };
    gzFile file = gzopen(path, "rb");
    if (!file)
        fail(0, "%s", strerror(errno));
    char *text = NULL;
    *size = 0;
    for (int got = CHUNK, chunks = 0; got == CHUNK; chunks++) {
        text = sim_grow(text, (size_t)chunks, CHUNK);
        got = gzread(file, text + *size, CHUNK);
        *size += got > 0 ? (size_t)got : 0;
    }
    int error;
    gzerror(file, &error);
    if (error != Z_OK)
        fail(0, "%s", error == Z_ERRNO ? strerror(errno) : "the gzip data is damaged or cut short");
    gzclose(file);
    text[*size] = '\0'; /* the last chunk is never full */
    return text;
}

static bool is_absent(const char *text)
{
    return strcmp(text, "-") == 0;
}

static uint64_t parse_number(const struct reader *reader, const char *text, const char *column)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || number > INT64_MAX)
        fail(reader->line, "%s is '%.40s', not a whole number", column, text);
    return number;
}

static uint64_t parse_optional(const struct reader *reader, const char *text, const char *column)
{
    return is_absent(text) ? ABSENT : parse_number(reader, text, column);
}

static dim3 parse_shape(const struct reader *reader, char *text, const char *column)
{
    unsigned sizes[3] = {1, 1, 1};
    for (size_t i = 0; i < SIM_COUNT(sizes) && !(i == 0 && is_absent(text)); i++) {
        const char *part = strsep(&text, ",");
        uint64_t size = part ? parse_number(reader, part, column) : 0;
        if (size == 0 || size > INT32_MAX || (i == 2 && text))
            fail(reader->line, "%s needs three positive sizes, as in 128,1,1", column);
        sizes[i] = (unsigned)size;
    }
    return (dim3){sizes[0], sizes[1], sizes[2]};
}

static struct kernel *find_kernel(const struct script *script, uint64_t id)
{
    if (id < script->kernel_count && script->kernels[id]->id == id) /* the usual numbering */
        return script->kernels[id];
    for (size_t i = 0; i < script->kernel_count; i++)
        if (script->kernels[i]->id == id)
            return script->kernels[i];
    return NULL;
}

static struct kernel *add_kernel(struct script *script, uint64_t id, const char *name)
{
    struct kernel *kernel = sim_alloc(sizeof *kernel);
    *kernel = (struct kernel){.id = id, .name = sim_copy_text(name)};
    script->kernels = sim_grow(script->kernels, script->kernel_count, sizeof(struct kernel *));
    script->kernels[script->kernel_count++] = kernel;
    return kernel;
}

static void read_kernel_row(struct reader *reader, char *row)
{
    strsep(&row, "\t");
    const char *id_text = strsep(&row, "\t");
    if (!row)
        fail(reader->line, "a K row needs an id and a name");
    uint64_t id = parse_number(reader, id_text, "the kernel's id");
    if (find_kernel(reader->script, id))
        fail(reader->line, "kernel %s is named twice", id_text);
    add_kernel(reader->script, id, row);
}

static void parse_copy_kind(const struct reader *reader, struct work *work, char *text)
{
    static const char *const names[] = {
        [COPY_NONE] = "-",
        [COPY_HOST_TO_DEVICE] = "HtoD",
        [COPY_DEVICE_TO_HOST] = "DtoH",
        [COPY_DEVICE_TO_DEVICE] = "DtoD",
        [COPY_HOST_TO_HOST] = "HtoH",
        [COPY_PEER] = "PtoP",
        [COPY_MEMSET] = "memset",
    };
    const char *name = strsep(&text, "/");
    size_t kind = 0;
    while (kind < SIM_COUNT(names) && strcmp(names[kind], name) != 0)
        kind++;
    work->pageable = text && strcmp(text, "pageable") == 0;
    if (kind == SIM_COUNT(names) || (text && !work->pageable && strcmp(text, "pinned") != 0))
        fail(reader->line, "copy_kind must be HtoD, DtoH, DtoD, HtoH, PtoP or memset, "
                           "with /pinned or /pageable where known");
    work->copy = (enum copy_kind)kind;
}

static struct work parse_work(const struct reader *reader, char **columns)
{
    struct script *script = reader->script;
    struct work work = {
        .grid = parse_shape(reader, columns[GRID], "grid"),
        .block = parse_shape(reader, columns[BLOCK], "block"),
        .bytes = parse_optional(reader, columns[BYTES], "bytes"),
        .duration = parse_optional(reader, columns[GPU_DURATION], "gpu_dur"),
    };
    if (!is_absent(columns[KERNEL])) {
        work.kernel = find_kernel(script, parse_number(reader, columns[KERNEL], "kernel"));
        if (!work.kernel)
            fail(reader->line, "no earlier K row names kernel %s", columns[KERNEL]);
    }
    parse_copy_kind(reader, &work, columns[COPY_KIND]);
    /* A copy kind means that there was a record, and only a copy of some bytes makes one. */
    if (work.copy == COPY_NONE)
        work.bytes = 0;
    else if (work.bytes == ABSENT || work.bytes == 0)
        work.bytes = 1;
    script->largest_copy = sim_max(script->largest_copy, work.bytes);
    script->has_peer_copy |= work.copy == COPY_PEER;
    return work;
}

static size_t thread_index(struct reader *reader, const char *text)
{
    uint64_t id = parse_optional(reader, text, "thread");
    size_t *count = &reader->script->thread_count;
    for (size_t i = 0; i < *count; i++)
        if (reader->threads[i] == id)
            return i;
    if (*count == MAX_THREADS)
        fail(reader->line, "more than %d threads", MAX_THREADS);
    reader->threads[*count] = id;
    return (*count)++;
}

static struct stream *parse_stream(const struct reader *reader, const char *text)
{
    uint64_t id = parse_optional(reader, text, "stream");
    if (id == ABSENT)
        return NULL;
    struct stream **link = &reader->script->streams;
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    if (!*link) {
        *link = sim_alloc(sizeof **link);
        (*link)->id = id;
    }
    return *link;
}

/* Traces hold many calls that ask nothing of the GPU. One that does cannot be left out. */
static void skip_unknown_api(struct reader *reader, const char *name, const struct work *work)
{
    if (strncmp(name, "cu", 2) != 0 || strstr(name, "Launch") || is_node(work))
        fail(reader->line, "cannot replay the call '%.60s'", name);
    for (size_t i = 0; i < reader->skipped_count; i++)
        if (strcmp(reader->skipped_apis[i], name) == 0)
            return;
    reader->skipped_apis = sim_grow(reader->skipped_apis, reader->skipped_count, sizeof(char *));
    reader->skipped_apis[reader->skipped_count++] = (char *)name;
    warn(reader->line, "leaving out every %.60s", name);
}

static void read_call_row(struct reader *reader, char **columns)
{
    struct script *script = reader->script;
    struct call call = {
        .line = reader->line,
        .time = parse_number(reader, columns[TIME], "t"),
        .api = find_api(columns[API]),
        .stream = parse_stream(reader, columns[STREAM]),
        .work = parse_work(reader, columns),
    };
    parse_optional(reader, columns[DURATION], "dur");
    reader->skipping = !call.api;
    if (!call.api) {
        skip_unknown_api(reader, columns[API], &call.work);
        return;
    }
    call.thread = thread_index(reader, columns[THREAD]);
    if (call.api->role == ROLE_KERNEL && !call.work.kernel) {
        if (!reader->unknown_kernel)
            reader->unknown_kernel = add_kernel(script, ABSENT, "unknown");
        call.work.kernel = reader->unknown_kernel;
    }
    script->calls = sim_grow(script->calls, script->call_count, sizeof call);
    script->calls[script->call_count++] = call;
}

static void read_work_row(struct reader *reader, char **columns)
{
    struct script *script = reader->script;
    struct call *call = script->call_count ? &script->calls[script->call_count - 1] : NULL;
    enum role role = call && !reader->skipping ? call->api->role : ROLE_OTHER;
    if (role != ROLE_GRAPH && role != ROLE_KERNEL && role != ROLE_COPY)
        fail(reader->line, "a G row must follow a launch or a copy");
    call->more_work = sim_grow(call->more_work, call->more_count, sizeof(struct work));
    call->more_work[call->more_count++] = parse_work(reader, columns);
}

static void read_row(struct reader *reader, char *row)
{
    if (row[0] == '\0' || row[0] == '#' || strncmp(row, "S\t", 2) == 0)
        return;
    if (!strchr("KCG", row[0]) || row[1] != '\t')
        fail(reader->line, "a row must start with #, or with K, S, C or G and a tab");
    if (row[0] == 'K') {
        read_kernel_row(reader, row);
        return;
    }
    char *columns[COLUMN_COUNT];
    size_t count = 0;
    for (char *rest = row, *column; (column = strsep(&rest, "\t")); count++)
        if (count < COLUMN_COUNT)
            columns[count] = column;
    if (count != COLUMN_COUNT)
        fail(reader->line, "%zu columns where %d are needed", count, COLUMN_COUNT);
    if (row[0] == 'C')
        read_call_row(reader, columns);
    else
        read_work_row(reader, columns);
}

void read_script(struct script *script, const char *path)
{
    struct reader reader = {.script = script};
    size_t size;
    char *text = read_file(path, &size);
    if (strlen(text) != size)
        fail(0, "this is not text");
    for (char *rest = text, *row; (row = strsep(&rest, "\n"));) {
        size_t length = strlen(row);
        if (length && row[length - 1] == '\r')
            row[length - 1] = '\0';
        reader.line++;
        read_row(&reader, row);
    }
    free(reader.skipped_apis);
    free(text);
    if (script->call_count == 0)
        fail(0, "the stream holds no calls");
}
