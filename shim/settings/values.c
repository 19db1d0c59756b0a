#include "settings/values.h"

#include "base/clock.h"
#include "settings/scan.h"

#define LARGEST_AMOUNT UINT64_C(1000000000)
#define LARGEST_WITH_UNIT UINT64_C(100000000)
#define LARGEST_PERCENT 1000000

const char sp_not_zero[] = "it cannot be 0";

/* A range with no phase of its own keeps the phase of the one before it in the list. */
static const char *take_phase(const char **at, unsigned *phases)
{
    for (int phase = 0; phase < SP_PHASE_COUNT; phase++) {
        if (sp_take_key(at, sp_phase_name((enum sp_phase)phase))) {
            *phases = 1U << phase;
            return NULL;
        }
    }
    return (*at)[strcspn(*at, "=,")] == '=' ? "the phases are train, eval and loop" : NULL;
}

static const char *take_range(const char **at, struct sp_range *range)
{
    const char *problem = take_phase(at, &range->phases);
    if (!problem)
        problem = sp_take_number(at, SP_LARGEST_STEP, &range->first);
    if (problem)
        return problem;
    if (**at == '-' || strncmp(*at, "..", 2) == 0)
        return "write FIRST:END, where END is excluded, unlike the end of FIRST-LAST in other "
               "tools: steps 3 to 5 are 3:6";
    if (range->first == 0)
        return "steps are counted from 1";

    range->end = range->first + 1;
    if (!sp_take(at, ":"))
        return NULL;
    if (**at == '\0' || **at == ',') {
        range->end = SP_OPEN_END;
        return NULL;
    }
    problem = sp_take_number(at, SP_LARGEST_STEP + 1, &range->end);
    if (!problem && range->end <= range->first)
        return "the end is excluded, so it must be greater than the first step";
    return problem;
}

static const char *insert_range(sp_ranges *ranges, struct sp_range range)
{
    SP_VEC_EACH (other, ranges) {
        if ((other->phases & range.phases) && other->first < range.end && range.first < other->end)
            return "two of the ranges overlap";
    }
    if (!SP_VEC_PUSH(ranges, range))
        return "out of memory";
    size_t at = ranges->count - 1;
    for (; at > 0 && ranges->items[at - 1].first > range.first; at--)
        ranges->items[at] = ranges->items[at - 1];
    ranges->items[at] = range;
    return NULL;
}

const char *sp_parse_ranges(const char *value, sp_ranges *ranges)
{
    struct sp_range range = {.phases = SP_UNNAMED_PHASES};
    do {
        const char *problem = take_range(&value, &range);
        if (!problem)
            problem = insert_range(ranges, range);
        if (problem)
            return problem;
    } while (sp_take(&value, ",") && *value);
    return *value ? "expected STEP, FIRST:END or FIRST:, with commas between them" : NULL;
}

void sp_text_range(struct sp_text *text, const struct sp_range *range)
{
    if (range->phases != SP_UNNAMED_PHASES)
        sp_text_format(text, "%s=", sp_phase_name((enum sp_phase)__builtin_ctz(range->phases)));
    sp_text_number(text, range->first);
    sp_text_add(text, ":");
    if (range->end != SP_OPEN_END)
        sp_text_number(text, range->end);
}

const char *sp_parse_count(const char *value, uint64_t least, uint64_t most, uint64_t *count)
{
    const char *problem = sp_take_number(&value, most, count);
    if (problem)
        return problem;
    if (*value)
        return "expected a whole number";
    return *count < least ? sp_not_zero : NULL;
}

static const char *take_amount(const char **at, uint64_t most, uint64_t unit, uint64_t *amount)
{
    uint64_t whole = 0;
    const char *problem = **at == '.' ? NULL : sp_take_number(at, most, &whole);
    if (problem)
        return sp_is_digit(**at) || **at == '-' ? problem : "expected a number";
    *amount = whole * unit;
    if (**at == '.') {
        for ((*at)++; sp_is_digit(**at); (*at)++) {
            unit /= 10;
            *amount += (uint64_t)(**at - '0') * unit;
        }
    }
    return NULL;
}

const char *sp_parse_amount(const char *value, uint64_t unit, uint64_t *amount)
{
    const char *problem = take_amount(&value, LARGEST_AMOUNT, unit, amount);
    if (problem)
        return problem;
    if (*value)
        return "expected a number with no unit, and a point before any decimals";
    return *amount == 0 ? sp_not_zero : NULL;
}

static bool has_unit(const char *value, const char *unit)
{
    value += strspn(value, "+-0123456789. ");
    return sp_take(&value, unit) && *value == '\0';
}

/* For a value that has_unit(). */
static const char *parse_with_unit(const char *value, const char *name, uint64_t unit,
                                   uint64_t *amount)
{
    const char *problem = take_amount(&value, LARGEST_WITH_UNIT, unit, amount);
    if (problem)
        return problem;
    if (!sp_take(&value, name) || *value)
        return "expected one number before the unit";
    return *amount == 0 ? sp_not_zero : NULL;
}

const char *sp_parse_time(const char *value, uint64_t *ns)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {{"ms", SP_MS}, {"s", SP_SECOND}, {"min", 60 * SP_SECOND}, {"", SP_SECOND}};
    for (size_t i = 0; i < SP_COUNT(units); i++) {
        if (has_unit(value, units[i].name))
            return parse_with_unit(value, units[i].name, units[i].ns, ns);
    }
    return "expected a time in ms, s or min";
}

const char *sp_parse_slow(const char *value, struct sp_slow_rule *rule)
{
    if (has_unit(value, "x")) {
        const char *problem = parse_with_unit(value, "x", 100, &rule->percent);
        if (!problem && rule->percent > LARGEST_PERCENT)
            return "the factor is too large";
        return problem || rule->percent > 100 ? problem : "the factor must be more than 1";
    }
    if (!has_unit(value, "ms") && !has_unit(value, "s") && !has_unit(value, "min"))
        return "expected a factor that ends in x, or a time in ms, s or min";
    return sp_parse_time(value, &rule->limit_ns);
}

const char *sp_parse_keyword(const char *value, const char *const *words, int *index)
{
    for (*index = 0; words[*index]; (*index)++) {
        const char *at = value;
        if (sp_take(&at, words[*index]) && *at == '\0')
            return NULL;
    }
    return "it is not one of the choices";
}
