/* Input: an environment, the second at which the ancestors started, and their own environment. */
#include "trace/launcher.h"
#include "base/clock.h"
#include "base/env.h"
#include "support/files.h"
#include "support/fuzz.h"
#include "support/variables.h"

#include <inttypes.h>
#include <time.h>

static uint64_t started;

__typeof__(sp_clock_to_unix) __wrap_sp_clock_to_unix;
uint64_t __wrap_sp_clock_to_unix(uint64_t ns)
{
    (void)ns;
    return started * SP_SECOND;
}

static void add_ancestors(struct fuzz_input variables)
{
    static const char stat[] = "2 (sh) S 2 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n";
    struct sp_text system = {0};
    sp_text_format(&system, "cpu 0\nbtime %" PRIu64 "\n", started);
    fuzz_file("/proc/stat", system.data, system.length);
    fuzz_file("/proc/*/stat", stat, strlen(stat));
    fuzz_file("/proc/*/environ", variables.data, variables.size);
    sp_text_free(&system);
}

static void check_date(const char *name)
{
    char date[32];
    struct tm parts;
    REQUIRE(strftime(date, sizeof date, "%Y%m%d-%H%M%S", gmtime_r(&(time_t){started}, &parts)));
    REQUIRE(same(name, date));
}

/* The rank is a whole value from the environment, never a part or an overflow of one. */
static void check_rank(char *const *entries)
{
    uint64_t rank = UINT64_MAX;
    sp_launcher_rank(&rank, &(uint64_t){0});
    bool is_given = rank == UINT64_MAX;
    for (; *entries; entries++) {
        char *value = strchr(*entries, '=');
        is_given |= value && strtoull(value + 1, &value, 10) == rank && *value == '\0';
    }
    REQUIRE(is_given);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    char **entries = fuzz_environment(&input, "");
    fuzz_set_variables(entries);
    started = fuzz_number(&input, 4);
    add_ancestors(input);
    check_rank(entries);

    struct sp_text name = {0};
    bool had_start = sp_env_get("STEPPROF_STARTED");
    sp_launcher_name_run(&name);
    REQUIRE(name.length > 0 && name.length < 200);
    if (!had_start && sp_env_get("STEPPROF_STARTED"))
        check_date(name.data);

    /* A child that starts later joins the same run. */
    struct sp_text childs = {0};
    started++;
    sp_launcher_name_run(&childs);
    REQUIRE(same(childs.data, name.data));

    sp_text_free(&name);
    sp_text_free(&childs);
    fuzz_remove_files();
    fuzz_free_strings();
    return 0;
}
