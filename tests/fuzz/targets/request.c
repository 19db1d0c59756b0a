/* Input: a request file, a role, and a byte for the rank. */
#include "base/clock.h"
#include "settings/demand.h"
#include "settings/values.h"
#include "support/fuzz.h"

static void require_round_trip(const struct sp_demand *demand, const char *role)
{
    struct sp_text text = {0};
    sp_demands_begin(&text, demand->id, NULL);
    sp_demands_add(&text, role, demand);
    sp_demands_end(&text);
    struct sp_demand again;
    REQUIRE(!sp_demands_parse(text.data, 0, role, &again));
    REQUIRE(again.id == demand->id && again.timed == demand->timed && again.phase == demand->phase);
    REQUIRE(again.first == demand->first && again.steps == demand->steps &&
            again.limit_ns == demand->limit_ns);
    sp_text_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    char *text = fuzz_string(&input);
    const char *role = fuzz_string(&input);
    bool is_whole = strstr(text, "\nend");
    struct sp_demand demand;
    const char *problem = sp_demands_parse(text, fuzz_number(&input, 1), role, &demand);
    REQUIRE(problem ? demand.steps == 0 : is_whole && demand.id > 0 && demand.id <= INT64_MAX);
    if (demand.steps > 0) {
        REQUIRE(demand.phase < SP_PHASE_COUNT && demand.steps <= SP_LARGEST_STEP);
        REQUIRE(demand.first >= 1 && demand.first <= SP_LARGEST_STEP);
        REQUIRE(demand.limit_ns <= SP_LONGEST_LIMIT_MS * SP_MS);
        REQUIRE(!demand.timed || (demand.steps == 1 && demand.limit_ns > 0));
        require_round_trip(&demand, role);
    }
    fuzz_free_strings();
    return 0;
}
