#include "collect/host_memory.h"
#include "unit.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define NOBODY 65534

static const struct sp_segment nothing;
static struct sp_host_memory memory;

static bool reads(const void *address, const char *expected)
{
    char bytes[4];
    return sp_host_memory_read(&memory, (uintptr_t)address, bytes, sizeof bytes) &&
           memcmp(bytes, expected, sizeof bytes) == 0;
}

START_TEST(a_read_that_leaves_mapped_memory_fails)
{
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 'x', 2 * page);
    ck_assert(sp_host_memory_open(&memory, nothing));
    ck_assert(reads(pages + page - 2, "xxxx"));
    munmap(pages + page, page);
    sp_host_memory_forget(&memory);
    ck_assert(reads(pages + page - 4, "xxxx"));
    ck_assert(!reads(pages + page - 2, "xxxx"));
    ck_assert(!reads(NULL, "xxxx"));
    ck_assert(!sp_host_memory_read(&memory, UINTPTR_MAX - 1, pages, 4));
    ck_assert(!sp_host_memory_read(&memory, (uintptr_t)pages, pages, SIZE_MAX));
}

START_TEST(a_file_is_paged_in_only_if_it_is_trusted)
{
    int file = fileno(tmpfile());
    ck_assert_int_eq(write(file, "text", 4), 4);
    const char *mapped = mmap(NULL, 4, PROT_READ, MAP_PRIVATE, file, 0);
    ck_assert(sp_host_memory_open(&memory, nothing));
    /* Some sandboxes have no page map. */
    ck_assert(reads(mapped, "text") == (access("/proc/self/pagemap", F_OK) != 0));
    sp_host_memory_close(&memory);
    struct sp_segment trusted = {(uintptr_t)mapped, (uintptr_t)mapped + 4};
    ck_assert(sp_host_memory_open(&memory, trusted));
    ck_assert(reads(mapped, "text"));
}

START_TEST(only_its_own_descriptors_are_closed)
{
    ck_assert(sp_host_memory_open(&memory, nothing));
    int taken = memory.contents.descriptor;
    int left = memory.pages.descriptor;
    ck_assert_int_eq(dup2(fileno(tmpfile()), taken), taken);
    sp_host_memory_close(&memory);
    ck_assert_int_ge(fcntl(taken, F_GETFD), 0);
    ck_assert_int_lt(fcntl(left, F_GETFD), 0);
}

START_TEST(a_process_that_may_not_be_dumped_is_not_read)
{
    /* Root may read it all the same. */
    bool is_root = geteuid() == 0 && seteuid(NOBODY) != 0;
    ck_assert_int_eq(prctl(PR_SET_DUMPABLE, 0), 0);
    ck_assert(sp_host_memory_open(&memory, nothing) == is_root);
}

static void *outlive_main(void *unused)
{
    char text[] = "text";
    char byte = 0;
    /* A thread that has exited has no command line. */
    for (ssize_t count = 1; count > 0;) {
        int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
        count = read(file, &byte, 1);
        close(file);
    }
    _exit(sp_host_memory_open(&memory, nothing) && reads(text, "text") ? 7 : 1);
    return unused;
}

START_TEST(the_main_thread_may_have_exited)
{
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, outlive_main, NULL), 0);
    pthread_exit(NULL);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("host_memory");
    TCase *tests = tcase_create("host_memory");
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, a_read_that_leaves_mapped_memory_fails);
    tcase_add_test(tests, a_file_is_paged_in_only_if_it_is_trusted);
    tcase_add_test(tests, only_its_own_descriptors_are_closed);
    tcase_add_test(tests, a_process_that_may_not_be_dumped_is_not_read);
    tcase_add_exit_test(tests, the_main_thread_may_have_exited, 7);
    suite_add_tcase(suite, tests);
    return suite;
}
