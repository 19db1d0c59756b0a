#include "base/proc.h"

#include "base/mishap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LONGEST_FILE (1 << 20)
/* In /proc/PID/stat, counted from the one after the name. */
#define PARENT_FIELD 1
#define START_FIELD 19

/* False if it met an error. */
static bool read_file(struct sp_text *text, const char *path)
{
    int descriptor = (int)TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC));
    if (descriptor < 0)
        return false;
    char bytes[1024];
    ssize_t count = 0;
    while (text->length < LONGEST_FILE && !text->failed &&
           (count = TEMP_FAILURE_RETRY(read(descriptor, bytes, sizeof bytes))) > 0)
        sp_text_bytes(text, bytes, (size_t)count);
    close(descriptor);
    return count >= 0;
}

void sp_proc_read_own_command(struct sp_text *words)
{
    if (!read_file(words, "/proc/self/cmdline"))
        sp_mishap_note("/proc/self/cmdline could not be read");
}

void sp_proc_read(struct sp_text *text, pid_t pid, const char *name)
{
    char path[64];
    if (pid == 0)
        (void)snprintf(path, sizeof path, "/proc/self/%s", name);
    else
        (void)snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    read_file(text, path);
}

const char *sp_proc_word(const struct sp_text *words, const char *prefix)
{
    const char *start = sp_text_string(words);
    for (const char *word = start; word < start + words->length; word += strlen(word) + 1) {
        if (strncmp(word, prefix, strlen(prefix)) == 0)
            return word + strlen(prefix);
    }
    return NULL;
}

static uint64_t field(const char *after_name, int index)
{
    for (; index >= 0 && after_name; index--)
        after_name = strchr(after_name + 1, ' ');
    return after_name ? strtoull(after_name, NULL, 10) : 0;
}

bool sp_proc_origin(pid_t pid, pid_t *parent, uint64_t *started)
{
    struct sp_text process = {0};
    struct sp_text system = {0};
    sp_proc_read(&process, pid, "stat");
    read_file(&system, "/proc/stat");
    const char *after_name = strrchr(sp_text_string(&process), ')');
    const char *boot = strstr(sp_text_string(&system), "\nbtime ");
    long ticks = sysconf(_SC_CLK_TCK);
    bool known = after_name && boot && ticks > 0;
    if (known) {
        *parent = (pid_t)field(after_name, PARENT_FIELD);
        *started = field(boot, 0) + field(after_name, START_FIELD) / (uint64_t)ticks;
    }
    sp_text_free(&process);
    sp_text_free(&system);
    return known;
}
