#include "cli/report/phrases.h"

#include <inttypes.h>

const char *sp_copy(const struct sp_text *text)
{
    return sp_format("%s", sp_text_string(text));
}

const char *sp_duration(uint64_t ns)
{
    struct sp_text text = {0};
    sp_text_duration(&text, ns);
    return sp_keep(&text);
}

const char *sp_counted(uint64_t count, const char *noun)
{
    struct sp_text text = {0};
    sp_text_grouped(&text, count);
    const char *plural = noun[strlen(noun) - 1] == 's' ? "es" : "s";
    sp_text_format(&text, " %s%s", noun, count == 1 ? "" : plural);
    return sp_keep(&text);
}

const char *sp_ranks_phrase(const sp_rank_list *ranks)
{
    struct sp_text text = {0};
    sp_text_ranks(&text, ranks);
    return sp_keep(&text);
}

const char *sp_steps_phrase(uint64_t first, uint64_t last)
{
    return first == last ? sp_format("step %" PRIu64, first)
                         : sp_format("steps %" PRIu64 " to %" PRIu64, first, last);
}

const char *sp_count_per_step(uint64_t total, uint64_t steps)
{
    struct sp_text text = {0};
    sp_text_per_step(&text, total, SP_MAX(steps, 1));
    return sp_replaced(sp_keep(&text), " per step", "");
}
