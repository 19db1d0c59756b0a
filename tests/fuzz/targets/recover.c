/*
 * Input: a ledger, a middle for the partial file's name, and that file. They are put into a real
 * run's folder, under TMPDIR, and recovered.
 */
#include "base/log.h"
#include "base/thread.h"
#include "cli/paths.h"
#include "cli/recover/recovery.h"
#include "support/fuzz.h"
#include "support/json.h"
#include "support/unicode.h"
#include "trace/timeline.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define STEM "rank0.h.1"
#define OPEN_FOLDERS 8

FUZZ_ALLOW_LEAKS

static struct scene {
    const char *top, *run, *ledger_path, *partial_path;
    const char *ledger;
    struct fuzz_input partial;
    int traces, partials;
} scene;

__typeof__(sp_sleep) __wrap_sp_sleep;
__typeof__(sp_file_sync) __wrap_sp_file_sync;
__typeof__(gethostname) __wrap_gethostname;
__typeof__(sp_log_write) __wrap_sp_log_write;

void __wrap_sp_sleep(uint64_t ns)
{
    (void)ns;
}

int __wrap_sp_file_sync(struct sp_file *file)
{
    (void)file;
    return 0;
}

int __wrap_gethostname(char *name, size_t size)
{
    return snprintf(name, size, "h") != 1;
}

void __wrap_sp_log_write(enum sp_log_level level, const char *message)
{
    (void)level;
    REQUIRE(fuzz_is_printable(message, "\n"));
}

static void write_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wx");
    REQUIRE(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static struct sp_text read_file(const char *path, bool is_gzipped)
{
    struct sp_text text = {0};
    char bytes[4096];
    gzFile gzip = is_gzipped ? gzopen(path, "r") : NULL;
    FILE *file = is_gzipped ? NULL : fopen(path, "r");
    REQUIRE(file || (gzip && !gzdirect(gzip)));
    for (int count; (count = file ? (int)fread(bytes, 1, sizeof bytes, file)
                                  : gzread(gzip, bytes, sizeof bytes)) > 0;)
        sp_text_bytes(&text, bytes, (size_t)count);
    REQUIRE((file ? fclose(file) : gzclose(gzip)) == 0);
    return text;
}

/* It gains one whole line at most, and loses nothing. */
static void check_ledger(const char *content)
{
    size_t length = strlen(scene.ledger);
    REQUIRE(strncmp(content, scene.ledger, length) == 0);
    const char *line = content + length;
    if (!*line)
        return;
    if (line[-1] != '\n')
        REQUIRE(*line++ == '\n');
    REQUIRE(strchr(line, '\n') == line + strlen(line) - 1 && fuzz_is_json(line, strlen(line), ""));
}

static void check_file(const char *path)
{
    bool is_trace = sp_has_suffix(path, SP_TRACE_SUFFIX);
    struct sp_text text = read_file(path, is_trace);
    const char *content = sp_text_string(&text);
    if (is_trace) {
        REQUIRE(fuzz_is_json(content, text.length, "") && strstr(content, "stepprof"));
        scene.traces++;
    } else if (same(path, scene.ledger_path)) {
        check_ledger(content);
    } else {
        REQUIRE(same(path, scene.partial_path) && text.length == scene.partial.size);
        REQUIRE(memcmp(content, scene.partial.data, text.length) == 0);
        scene.partials++;
    }
    sp_text_free(&text);
}

static int check_and_remove(const char *path, const struct stat *status, int kind, struct FTW *at)
{
    (void)status;
    REQUIRE(sp_starts_with(path, scene.run) || sp_starts_with(scene.run, path));
    REQUIRE(at->level <= 5);
    if (kind == FTW_F)
        check_file(path);
    return remove(path);
}

static const char *set_scene(struct fuzz_input input)
{
    char *top = (char *)sp_format("%s/fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    REQUIRE(mkdtemp(top));
    scene = (struct scene){.top = top, .run = sp_format("%s/out/run", top)};
    REQUIRE(mkdir(sp_folder_of(scene.run), 0700) == 0 && mkdir(scene.run, 0700) == 0);
    scene.ledger = fuzz_string(&input);
    const char *middle = sp_replaced(fuzz_string(&input), "/", "");
    const char *name = sp_format(STEM ".%.100s" SP_PARTIAL_SUFFIX, middle);
    scene.partial = input;
    scene.ledger_path = sp_format("%s/" STEM ".jsonl", scene.run);
    scene.partial_path = sp_format("%s/%s", scene.run, name);
    write_file(scene.ledger_path, scene.ledger, strlen(scene.ledger));
    write_file(scene.partial_path, input.data, input.size);
    return name;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *name = set_scene((struct fuzz_input){data, size});
    sp_runs runs = {0};
    REQUIRE(sp_runs_add_operand(&runs, scene.run) && runs.count == 1);
    bool recovered = sp_recover(runs.items, name, &(struct sp_recovery_options){0});
    REQUIRE(nftw(scene.top, check_and_remove, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == 0);
    /* A valid trace, or the partial file as it was. */
    REQUIRE(scene.traces == recovered && (recovered || scene.partials == 1));
    fuzz_free_strings();
    return 0;
}
