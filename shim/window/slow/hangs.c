#include "window/slow/hangs.h"

#include "trace/json.h"
#include "trace/ledger.h"
#include "window/slow/hang_report.h"
#include "window/slow/lookout.h"
#include "window/slow/playback.h"
#include "window/slow/tape.h"
#include "window/state.h"

#define KNOWN_WAITS 16

/* A wait that has ended by itself, such as at a barrier while another rank writes a checkpoint. */
struct known_wait {
    const char *call;
    struct sp_source_line at;
    uint64_t longest_ns;
};

static struct known_wait known_waits[KNOWN_WAITS];

/* The lanes' calls that have been reported, and have not returned. */
static struct standing_call {
    struct known_wait *wait; /* NULL for none */
    uint64_t position, since_ns;
    bool was_said;
} standing[SP_MOST_LANES];

static uint64_t hung_since_ns, quiet_since_ns; /* 0 while no such line stands */

static struct known_wait *wait_at(const char *call, struct sp_source_line at)
{
    static size_t count;
    for (size_t i = 0; i < KNOWN_WAITS; i++) {
        if (known_waits[i].call == call && sp_source_lines_equal(known_waits[i].at, at))
            return &known_waits[i];
    }
    struct known_wait *oldest = &known_waits[count++ % KNOWN_WAITS];
    *oldest = (struct known_wait){call, at, 0};
    return oldest;
}

static void write_resumed(uint64_t *since_ns)
{
    struct sp_text members = {0};
    sp_json_number(&members, "waited_ns", sp_now() - *since_ns);
    sp_ledger_lasting("resumed", &members);
    sp_text_free(&members);
    *since_ns = 0;
}

static void note_return(struct standing_call *call)
{
    uint64_t waited_ns = sp_now() - call->since_ns;
    call->wait->longest_ns = SP_MAX(call->wait->longest_ns, waited_ns);
    if (call->was_said) {
        struct sp_text waited = {0};
        sp_text_duration(&waited, waited_ns);
        sp_log(SP_LOG_INFO, "%s has returned, after %s", call->wait->call, sp_text_string(&waited));
        sp_text_free(&waited);
    }
    *call = (struct standing_call){0};
}

static void report_if_due(unsigned lane, const struct sp_host_call *call, uint64_t position)
{
    struct standing_call *own = &standing[lane];
    uint64_t still_ns = sp_lookout_stillness(lane);
    bool outlasts_known = own->wait && !own->was_said && still_ns > 2 * own->wait->longest_ns;
    if (still_ns < sp_config.hang_ns || (own->wait && !outlasts_known))
        return;
    struct sp_sighting sighting;
    sp_lookout_sight(lane, &sighting);
    struct known_wait *wait = own->wait ? own->wait : wait_at(call->name, sighting.shown);
    *own = (struct standing_call){wait, position, call->start, still_ns > 2 * wait->longest_ns};
    if (!hung_since_ns)
        hung_since_ns = call->start;
    sp_hang_report(call, &sighting, !own->was_said);
}

void sp_hangs_attend(void)
{
    struct sp_host_call last = {0};
    uint64_t least_still_ns = SP_NEVER;
    bool is_in_call = false;
    bool is_hung = false;
    for (unsigned lane = 0; sp_tape_of_lane(lane); lane++)
        least_still_ns = SP_MIN(least_still_ns, sp_lookout_stillness(lane));
    if (quiet_since_ns && least_still_ns < sp_config.hang_ns)
        write_resumed(&quiet_since_ns);

    for (unsigned lane = 0; sp_tape_of_lane(lane); lane++) {
        struct sp_host_call call;
        uint64_t position = 0;
        if (!sp_playback_latest(lane, &call, &position))
            continue;
        if (standing[lane].wait && (standing[lane].position != position || !call.unfinished))
            note_return(&standing[lane]);
        /* A call that began since the look has not been still for as long as its lane. */
        if (call.unfinished && call.end - call.start >= sp_config.hang_ns)
            report_if_due(lane, &call, position);
        is_hung = is_hung || standing[lane].wait;
        is_in_call = is_in_call || call.unfinished;
        if (call.end > last.end)
            last = call;
    }
    if (hung_since_ns && !is_hung)
        write_resumed(&hung_since_ns);
    if (!quiet_since_ns && !is_in_call && last.name && least_still_ns >= sp_config.hang_ns &&
        sp_now() >= last.end + sp_config.hang_ns) {
        quiet_since_ns = last.end;
        sp_quiet_report(&last);
    }
}
