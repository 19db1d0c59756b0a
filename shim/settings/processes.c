#include "settings/processes.h"

#include "base/glob.h"
#include "base/text.h"
#include "settings/scan.h"

#define LARGEST_RANK 999999999

static bool is_everyone(const char *value)
{
    return sp_take(&value, "all") && *value == '\0';
}

/* Sets `found` if the list holds `rank`. */
static const char *scan_ranks(const char *at, uint64_t rank, bool *found)
{
    do {
        uint64_t first = 0;
        const char *problem = sp_take_number(&at, LARGEST_RANK, &first);
        uint64_t last = first;
        if (!problem && sp_take(&at, "-"))
            problem = sp_take_number(&at, LARGEST_RANK, &last);
        if (problem)
            return problem;
        if (last < first)
            return "a span of ranks runs upwards";
        *found |= first <= rank && rank <= last;
    } while (sp_take(&at, ",") && *at);
    if (*at == ':')
        return "a span of ranks is FIRST-LAST and includes its end, unlike a range of steps";
    return *at ? "expected all, or RANK and FIRST-LAST with commas between them" : NULL;
}

const char *sp_parse_ranks(const char *value, const char **list)
{
    bool found = false;
    *list = is_everyone(value) ? NULL : value;
    return *list ? scan_ranks(value, 0, &found) : NULL;
}

bool sp_ranks_include(const char *ranks, uint64_t rank)
{
    bool found = !ranks;
    if (ranks)
        scan_ranks(ranks, rank, &found);
    return found;
}

const char *sp_parse_workers(const char *value, const char **list)
{
    *list = is_everyone(value) ? NULL : value;
    if (value[strspn(value, ", _-")] == '\0')
        return "it has no pattern";
    return strpbrk(value, "[]") ? "a pattern has only * and ?, and commas go between patterns"
                                : NULL;
}

/* NeMo-RL calls MegatronPolicyWorker megatron_policy_worker. */
static void add_plainly(struct sp_text *text, const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        char c = (char)(name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a' : name[i]);
        if (!strchr("_- \t\"'", c))
            sp_text_bytes(text, &c, 1);
    }
}

bool sp_workers_include(const char *workers, const char *name, enum sp_worker_name kind)
{
    struct sp_text plain = {0};
    struct sp_text pattern = {0};
    bool found = !workers;
    add_plainly(&plain, name, strlen(name));
    for (const char *at = workers; !found && *at && plain.length > 0; at += *at == ',') {
        size_t length = strcspn(at, ",");
        sp_text_reset(&pattern);
        add_plainly(&pattern, at, length);
        at += length;
        const char *glob = sp_text_string(&pattern);
        /* NeMo-RL names its vLLM actors vllm_policy, yet its *policy* leaves them out. */
        if (kind == SP_WORKER_ACTOR_NAME && pattern.length > 2 && glob[0] == '*' &&
            glob[pattern.length - 1] == '*')
            glob++;
        found = sp_glob_match(glob, plain.data);
    }
    sp_text_free(&plain);
    sp_text_free(&pattern);
    return found;
}

bool sp_calls_include(const char *globs, const char *call)
{
    const char *dot = strrchr(call, '.');
    for (const char *at = globs; *(at += strspn(at, ", ")); at += strcspn(at, ",")) {
        size_t length = strcspn(at, ", ");
        if (sp_glob_match_part(at, length, call) ||
            (dot && sp_glob_match_part(at, length, dot + 1)))
            return true;
    }
    return false;
}
