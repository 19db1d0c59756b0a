#include "settings/demand.h"

#include "base/clock.h"
#include "base/map.h"
#include "settings/processes.h"
#include "settings/scan.h"
#include "settings/values.h"

#include <inttypes.h>
#include <unistd.h>

#define HEADING "stepprof capture 1"
#define LAST_LINE "end"

const char *sp_reply_name(enum sp_reply reply)
{
#define REPLY_NAME(id, name) name,
    static const char *const names[] = {SP_REPLIES(REPLY_NAME)};
    return names[reply];
}

const char *sp_request_distrust(const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return "it is not a regular file";
    if (status->st_uid != geteuid())
        return "it does not belong to the job's user";
    if (status->st_mode & (S_IWGRP | S_IWOTH))
        return "others can write to it";
    if (status->st_nlink > 1)
        return "it is a hard link";
    return status->st_size > SP_LONGEST_REQUEST ? "it is too large" : NULL;
}

/* A class's name may hold anything, and a number needs no quoting. */
static uint32_t role_number(const char *role)
{
    return *role ? (uint32_t)sp_hash_text(role) : 0;
}

void sp_demands_begin(struct sp_text *text, uint64_t id, const char *ranks)
{
    sp_text_format(text, HEADING "\nid=%" PRIu64 "\nranks=%s\n", id, ranks ? ranks : "all");
}

void sp_demands_add(struct sp_text *text, const char *role, const struct sp_demand *demand)
{
    sp_text_format(text,
                   "role=%" PRIu32 " phase=%s first=%" PRIu64 " steps=%" PRIu64 " limit_ms=%" PRIu64
                   "\n",
                   role_number(role), demand->timed ? SP_TIMED : sp_phase_name(demand->phase),
                   demand->first, demand->steps, (demand->limit_ns + SP_MS - 1) / SP_MS);
}

void sp_demands_end(struct sp_text *text)
{
    sp_text_add(text, LAST_LINE "\n");
}

static bool take_count(const char **at, const char *key, uint64_t least, uint64_t most,
                       uint64_t *count)
{
    return sp_take_key(at, key) && !sp_take_number(at, most, count) && *count >= least;
}

/* Too long for sp_take_number(), whose tenfold must fit. */
static bool parse_id(const char *at, uint64_t *id)
{
    if (!sp_take_key(&at, "id"))
        return false;
    for (*id = 0; sp_is_digit(*at) && *id <= INT64_MAX / 10; at++)
        *id = *id * 10 + (uint64_t)(*at - '0');
    return *at == '\0' && *id > 0 && *id <= INT64_MAX;
}

static bool take_phase(const char **at, struct sp_demand *demand)
{
    if (!sp_take_key(at, "phase"))
        return false;
    for (enum sp_phase phase = 0; phase < SP_PHASE_COUNT; phase++) {
        if (sp_take(at, sp_phase_name(phase))) {
            demand->phase = phase;
            return true;
        }
    }
    demand->timed = sp_take(at, SP_TIMED);
    return demand->timed;
}

static bool parse_demand(const char *at, uint64_t *role, struct sp_demand *demand)
{
    uint64_t limit_ms = 0;
    bool is_whole =
        take_count(&at, "role", 0, UINT32_MAX, role) && take_phase(&at, demand) &&
        take_count(&at, "first", 1, SP_LARGEST_STEP, &demand->first) &&
        take_count(&at, "steps", 1, demand->timed ? 1 : SP_LARGEST_STEP, &demand->steps) &&
        take_count(&at, "limit_ms", demand->timed, SP_LONGEST_LIMIT_MS, &limit_ms);
    demand->limit_ns = limit_ms * SP_MS;
    return is_whole && *at == '\0';
}

static const char *next_line(char **text)
{
    return *text ? strsep(text, "\n") : "";
}

const char *sp_demands_parse(char *text, uint64_t rank, const char *role, struct sp_demand *demand)
{
    *demand = (struct sp_demand){0};
    if (strcmp(next_line(&text), HEADING) != 0)
        return "it is not a request that this version of stepprof knows";
    struct sp_demand own = {0};
    if (!parse_id(next_line(&text), &own.id))
        return "it has no valid id";
    const char *line = next_line(&text);
    const char *ranks = NULL;
    if (!sp_take_key(&line, "ranks") || sp_parse_ranks(line, &ranks))
        return "it has no valid list of ranks";
    while (strcmp(line = next_line(&text), LAST_LINE) != 0) {
        struct sp_demand next = {.id = own.id};
        uint64_t number = 0;
        if (!parse_demand(line, &number, &next))
            return "it does not say in full what to capture";
        if (number == role_number(role) && sp_ranks_include(ranks, rank))
            own = next;
    }
    *demand = own;
    return NULL;
}
