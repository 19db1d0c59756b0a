#include "analysis/compare/change.h"

#include "base/clock.h"
#include "settings/scan.h"
#include "settings/values.h"

#include <string.h>

#define MILLION 1000000

/* Neither the library nor the command links libm. */
static uint64_t square_root(double square)
{
    uint64_t root = 0;
    for (uint64_t bit = UINT64_C(1) << 62; bit > 0; bit >>= 1) {
        if ((double)(root | bit) * (double)(root | bit) <= square)
            root |= bit;
    }
    return root;
}

uint64_t sp_spread_of(const uint64_t *times, size_t count)
{
    if (count < 2)
        return 0;
    double mean = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        mean += (double)times[i] / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += ((double)times[i] - mean) * ((double)times[i] - mean);
    return square_root(squares / (double)(count - 1));
}

uint64_t sp_spread_joined(uint64_t a, uint64_t b)
{
    return square_root((double)a * (double)a + (double)b * (double)b);
}

bool sp_allowance_parse(const char *text, struct sp_allowance *allowance)
{
    static const struct {
        const char *name;
        uint64_t size;
    } units[] = {{"%", MILLION / 100}, {"us", SP_US}, {"ms", SP_MS}, {"s", SP_SECOND}};
    char number[24] = "";
    text += strspn(text, " ");
    size_t length = strspn(text, "0123456789.");
    if (length >= sizeof number || strspn(text, ".") == length)
        return false;
    memcpy(number, text, length);
    *allowance = (struct sp_allowance){0};
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        const char *rest = text + length;
        if (!sp_take(&rest, units[i].name) || *rest)
            continue;
        uint64_t *amount = i == 0 ? &allowance->millionths : &allowance->ns;
        return strspn(number, "0.") == length || !sp_parse_amount(number, units[i].size, amount);
    }
    return false;
}

bool sp_allowance_is_exceeded(struct sp_allowance allowance, uint64_t before_ns, uint64_t after_ns)
{
    double allowed =
        (double)allowance.ns + (double)before_ns * (double)allowance.millionths / MILLION;
    return after_ns > before_ns && (double)(after_ns - before_ns) > allowed;
}
