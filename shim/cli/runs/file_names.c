#include "cli/runs/file_names.h"

#include "cli/paths.h"
#include "cli/words.h"
#include "trace/ledger.h"
#include "trace/recording.h"

#define DIGITS "0123456789"
#define MOST_RANK_DIGITS 9

size_t sp_ledger_stem_length(const char *name)
{
    const char *end = name + strlen(name);
    const char *dot = strrchr(name, '.');
    if (dot && dot[1] && dot + 1 + strspn(dot + 1, DIGITS) == end)
        end = dot;
    size_t length = (size_t)(end - name);
    size_t suffix = strlen(SP_LEDGER_SUFFIX);
    return length > suffix && sp_starts_with(end - suffix, SP_LEDGER_SUFFIX) ? length - suffix : 0;
}

bool sp_is_trace_name(const char *name)
{
    return *name != '.' && (sp_has_suffix(name, ".json") || sp_has_suffix(name, ".json.gz"));
}

uint64_t sp_rank_in_name(const char *name)
{
    if (!sp_starts_with(name, "rank"))
        return SP_NO_RANK;
    const char *digits = name + strlen("rank");
    size_t count = strspn(digits, DIGITS);
    bool is_rank = count > 0 && count <= MOST_RANK_DIGITS && digits[count] == '.';
    return is_rank ? strtoull(digits, NULL, 10) : SP_NO_RANK;
}
