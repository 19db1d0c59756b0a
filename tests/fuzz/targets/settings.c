/* Input: an environment, whose names get PROFILE_STEP_ in front. */
#include "settings/settings.h"
#include "settings/processes.h"
#include "settings/values.h"
#include "support/fuzz.h"
#include "support/unicode.h"

#include <stdio.h>

static void check_complaints(const struct sp_settings *settings)
{
    const char *complaints = sp_text_string(&settings->complaints);
    REQUIRE(fuzz_is_printable(complaints, "\n"));
    for (const char *line = complaints; *line; line = strchr(line, '\n') + 1) {
        REQUIRE(strncasecmp(line, SP_SETTING_PREFIX, strlen(SP_SETTING_PREFIX)) == 0);
        REQUIRE(strchr(line, '\n') && strcspn(line, "\n") < 600);
    }
    /* Whoever asks for steps gets them or a refusal, never both and never silence. */
    bool refused = strstr(complaints, SP_RUNS_ON "\n");
    REQUIRE(!(refused && settings->armed));
    if (settings->given[SP_SETTING_RANGE] || settings->given[SP_SETTING_SCHEDULE])
        REQUIRE(refused || settings->armed);
}

static void check_ranges(const struct sp_settings *settings)
{
    SP_VEC_EACH (range, &settings->ranges) {
        REQUIRE(range->first >= 1 && range->first < range->end);
        REQUIRE(range->phases & settings->markers.phases);
        for (const struct sp_range *earlier = settings->ranges.items; earlier < range; earlier++) {
            REQUIRE(earlier->first <= range->first);
            REQUIRE(!(earlier->phases & range->phases) || earlier->end <= range->first);
        }
        /* Messages quote a range for the user to set. */
        struct sp_text text = {0};
        sp_ranges again = {0};
        sp_text_range(&text, range);
        REQUIRE(!sp_parse_ranges(text.data, &again) && again.count == 1);
        REQUIRE(again.items->phases == range->phases && again.items->first == range->first &&
                again.items->end == range->end);
        SP_VEC_FREE(&again);
        sp_text_free(&text);
    }
}

/* Every number in the list is a rank that it selects, and there is none beyond the highest. */
static void check_ranks(const char *ranks)
{
    uint64_t highest = 0;
    for (char *at = (char *)ranks; (at = strpbrk(at, "0123456789"));) {
        uint64_t rank = strtoull(at, &at, 10);
        REQUIRE(sp_ranks_include(ranks, rank));
        highest = SP_MAX(highest, rank);
    }
    REQUIRE(!sp_ranks_include(ranks, highest + 1));
}

static void check_amount(const char *given, double unit, uint64_t amount)
{
    REQUIRE(amount > 0);
    if (!given || strpbrk(given, " \t"))
        return;
    double exact = strtod(given, NULL) * unit;
    REQUIRE((double)amount > exact * (1 - 1e-12) - 1 && (double)amount < exact * (1 + 1e-12));
}

static void check_values(const struct sp_settings *settings)
{
    check_ranges(settings);
    if (settings->ranks)
        check_ranks(settings->ranks);
    check_amount(settings->given[SP_SETTING_MAX_MB], 1e6, settings->max_bytes);
    check_amount(settings->given[SP_SETTING_MAX_SECONDS], 1e9, settings->max_ns);
    REQUIRE(settings->ranges.count == 0 || !sp_has_schedule(settings));
    REQUIRE(settings->every >= 1 && settings->first >= 1 && settings->tool < SP_TOOL_COUNT);
    REQUIRE(settings->markers.count >= 1 && settings->output && *settings->output);
    const char *run = settings->run;
    REQUIRE(!run || (*run && !strchr(run, '/') && !same(run, ".") && !same(run, "..")));
}

/* The command hands the values on to the job, and an env file may add clutter. */
static void check_handing_on(const struct sp_settings *settings)
{
    char *entries[SP_SETTING_COUNT + 1] = {0};
    for (int i = 0; i < SP_SETTING_COUNT; i++)
        REQUIRE(asprintf(&entries[i], SP_SETTING_PREFIX "%s= \"%s\"\r", sp_setting_name(i),
                         settings->given[i] ? settings->given[i] : "") > 0);
    struct sp_settings again;
    sp_settings_read(&again, entries);
    REQUIRE(again.armed == settings->armed && again.ranges.count == settings->ranges.count);
    for (int i = 0; i < SP_SETTING_COUNT; i++) {
        REQUIRE(same(again.given[i], settings->given[i]));
        free(entries[i]);
    }
    sp_settings_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sp_settings settings;
    sp_settings_read(&settings,
                     fuzz_environment(&(struct fuzz_input){data, size}, SP_SETTING_PREFIX));
    fuzz_free_strings(); /* it may keep no pointer into them */
    check_complaints(&settings);
    if (settings.armed)
        check_values(&settings);
    check_handing_on(&settings);
    sp_settings_free(&settings);
    return 0;
}
