/* A ledger's `hang` or `quiet` line, kept beyond its visit. */
#ifndef SP_TRACE_READ_WAIT_LINE_H
#define SP_TRACE_READ_WAIT_LINE_H

#include "trace/read/ledger_reader.h"

enum sp_wait_kind {
    SP_WAIT_NONE,
    SP_WAIT_HANG,
    SP_WAIT_QUIET,
};

/* All zeros is none. Texts are as the ledger has them, and places are FILE:LINE. */
struct sp_wait {
    enum sp_wait_kind kind;
    uint64_t since_ns, waited_ns, collectives;
    uint64_t step, launches; /* or SP_ABSENT */
    /* None was launched since the step before began: any that matter are inside graphs. */
    bool collectives_are_old;
    struct sp_text phase, call, at, after, cpu, collective, collective_at, trace;
};

/* 0 if it is absent, or so large that only a damaged line has it and a sum would overflow. */
static inline uint64_t sp_sound(uint64_t figure)
{
    return figure > INT64_MAX ? 0 : figure;
}

enum sp_wait_kind sp_wait_kind_of(const struct sp_ledger_record *record);
/* Replaces `wait`. `step_began_ns` is the start of the latest step that has ended, or 0. */
void sp_wait_take(struct sp_wait *wait, const struct sp_ledger_record *record,
                  uint64_t step_began_ns);
void sp_wait_free(struct sp_wait *wait);

/* Whether a rotation has repeated the line. `serial` keeps the highest seen, and starts at 0. */
bool sp_is_repeated_line(uint64_t *serial, const struct sp_ledger_record *record);
/* FILE:LINE, or nothing. */
void sp_text_ledger_place(struct sp_text *text, const struct sp_ledger_place *place);

#endif
