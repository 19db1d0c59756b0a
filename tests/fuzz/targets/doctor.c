/* Input: a file, which doctor reads both as its self-test's trace and as a probe's output. */
#include "cli/doctor/check_self_test.c" // NOLINT(bugprone-suspicious-include): its reader is static

#include "support/fuzz.h"
#include "support/unicode.h"

#include <sys/mman.h>
#include <unistd.h>

FUZZ_ALLOW_LEAKS

static size_t lines_with(const sp_words *lines, const char *text)
{
    size_t count = 0;
    SP_VEC_EACH (line, lines)
        count += strstr(*line, text) != NULL;
    return count;
}

static void check_trace(const uint8_t *data, size_t size, const sp_words *lines)
{
    int file = memfd_create("trace", MFD_CLOEXEC);
    REQUIRE(file >= 0 && write(file, data, size) == (ssize_t)size);
    struct tally tally = read_trace(sp_format("/proc/self/fd/%d", file), true);
    close(file);
    bool is_plain = size > 0 && size < LONGEST_LINE - 1 && *data != 0x1f && !memchr(data, 0, size);
    if (!is_plain)
        return;
    REQUIRE((size_t)(tally.right + tally.wrong) == lines_with(lines, "\"cat\":\"kernel\""));
    REQUIRE((size_t)tally.right <= lines_with(lines, KERNEL));
    REQUIRE(tally.complete == (lines_with(lines, "\"complete\":true") > 0));
}

static void check_answers(const struct sp_child *child)
{
    const char *answer = sp_child_answer(child, "failed");
    const char *remark = sp_child_remark(child, "");
    REQUIRE(!answer == !lines_with(&child->lines, SP_ANSWER_PREFIX "failed="));
    REQUIRE(!remark == (lines_with(&child->lines, SP_ANSWER_PREFIX) == child->lines.count));
    REQUIRE(!answer || fuzz_is_printable(answer, ""));
    REQUIRE(!remark || fuzz_is_printable(remark, ""));
    REQUIRE(fuzz_is_printable(library_said(child), "\n"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sp_child child = {.lines =
                                 sp_split(fuzz_string(&(struct fuzz_input){data, size}), "\n")};
    check_trace(data, size, &child.lines);
    check_answers(&child);
    fuzz_free_strings();
    return 0;
}
