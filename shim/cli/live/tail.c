#include "cli/live/tail.h"

#include "cli/live/process.h"

#include <errno.h>
#include <unistd.h>

#define BLOCK 8192
/* Slow steps lie far apart, among `gpu` lines. Beyond this, one step will do. */
#define FAR_BACK (UINT64_C(256) << 10)
/* Only a step line has it. */
#define STEP_KEY "\"first_launch\""
/* Only a `slow` line has it. */
#define SLOW_KEY "\"usual_launches\""

static size_t count_steps(const char *bytes, size_t length)
{
    size_t count = 0;
    const char *end = bytes + length;
    for (; (bytes = memmem(bytes, (size_t)(end - bytes), STEP_KEY, strlen(STEP_KEY))); bytes++)
        count++;
    return count;
}

/* From where the latest steps lie, but not before `from`. A search costs far less than parsing. */
static uint64_t find_recent(int descriptor, uint64_t from, uint64_t size)
{
    char block[BLOCK];
    uint64_t at = size;
    /* The first that is counted may begin before its block. */
    for (size_t steps = 0; steps <= (size - at < FAR_BACK ? SP_LIVE_STEPS : 1);) {
        if (at - from <= BLOCK)
            return from;
        at -= BLOCK;
        ssize_t count = pread(descriptor, block, BLOCK, (off_t)at);
        if (count <= 0)
            return from;
        steps += count_steps(block, (size_t)count);
    }
    return at;
}

enum extent {
    ONE_LINE,
    TO_THE_END
};

/* With no `reader`, the lines are passed over. */
static int read_lines(struct sp_tail *tail, int descriptor, uint64_t size, enum extent extent,
                      struct sp_ledger_reader *reader)
{
    char block[BLOCK];
    int error = 0;
    for (uint64_t at = tail->offset; at < size;) {
        ssize_t count = pread(descriptor, block, SP_MIN(size - at, BLOCK), (off_t)at);
        if (count <= 0) {
            error = count < 0 ? errno : 0;
            break;
        }
        const char *newline = extent == ONE_LINE ? memchr(block, '\n', (size_t)count)
                                                 : memrchr(block, '\n', (size_t)count);
        size_t whole = newline ? (size_t)(newline + 1 - block) : 0;
        bool is_last = newline && extent == ONE_LINE;
        if (reader)
            sp_ledger_reader_feed(reader, block, is_last ? whole : (size_t)count);
        if (newline)
            tail->offset = at + whole;
        at = is_last ? size : at + (uint64_t)count;
    }
    if (reader)
        sp_text_reset(&reader->line);
    return error;
}

/* Reads the last `slow` line that begins within FAR_BACK before `until`. */
static void read_last_slow_line(struct sp_tail tail, int descriptor, uint64_t until, uint64_t size,
                                struct sp_ledger_reader *reader)
{
    static char bytes[FAR_BACK];
    uint64_t from = SP_MAX(tail.offset, until - SP_MIN(until, FAR_BACK));
    ssize_t count = pread(descriptor, bytes, until - from, (off_t)from);
    const char *end = bytes + SP_MAX(count, 0);
    const char *last = NULL;
    for (const char *at = bytes; (at = memmem(at, (size_t)(end - at), SLOW_KEY, strlen(SLOW_KEY)));)
        last = at++;
    if (!last)
        return;
    const char *newline = memrchr(bytes, '\n', (size_t)(last - bytes));
    tail.offset = from + (newline ? (uint64_t)(newline + 1 - bytes) : 0);
    read_lines(&tail, descriptor, size, ONE_LINE, reader);
}

bool sp_tail_is_replaced(const struct sp_tail *tail, const struct stat *status)
{
    return tail->has_file &&
           (tail->inode != status->st_ino || (uint64_t)status->st_size < tail->offset);
}

int sp_tail_read(struct sp_tail *tail, int descriptor, const struct stat *status, bool may_skip,
                 struct sp_ledger_reader *reader)
{
    if (!tail->has_file || sp_tail_is_replaced(tail, status))
        *tail = (struct sp_tail){.has_file = true, .inode = status->st_ino};
    uint64_t size = (uint64_t)status->st_size;
    if (size == tail->size)
        return 0;
    int error = tail->offset == 0 ? read_lines(tail, descriptor, size, ONE_LINE, reader) : 0;
    uint64_t recent = may_skip ? find_recent(descriptor, tail->offset, size) : 0;
    if (!error && recent > tail->offset) {
        struct sp_tail before = *tail;
        tail->offset = recent;
        error = read_lines(tail, descriptor, size, ONE_LINE, NULL);
        read_last_slow_line(before, descriptor, tail->offset, size, reader);
    }
    if (!error)
        error = read_lines(tail, descriptor, size, TO_THE_END, reader);
    if (!error)
        tail->size = size;
    return error;
}
