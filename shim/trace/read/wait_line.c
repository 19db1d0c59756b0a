#include "trace/read/wait_line.h"

#include <inttypes.h>

void sp_text_ledger_place(struct sp_text *text, const struct sp_ledger_place *place)
{
    sp_text_add(text, sp_text_string(&place->file));
    if (place->file.length > 0 && place->line != SP_ABSENT)
        sp_text_format(text, ":%" PRIu64, place->line);
}

bool sp_is_repeated_line(uint64_t *serial, const struct sp_ledger_record *record)
{
    if (record->serial == SP_ABSENT)
        return false;
    bool is_repeated = record->serial <= *serial;
    *serial = SP_MAX(*serial, record->serial);
    return is_repeated;
}

enum sp_wait_kind sp_wait_kind_of(const struct sp_ledger_record *record)
{
    if (sp_text_is(&record->type, "hang"))
        return SP_WAIT_HANG;
    return sp_text_is(&record->type, "quiet") ? SP_WAIT_QUIET : SP_WAIT_NONE;
}

void sp_wait_take(struct sp_wait *wait, const struct sp_ledger_record *record,
                  uint64_t step_began_ns)
{
    sp_wait_free(wait);
    wait->kind = sp_wait_kind_of(record);
    wait->since_ns = sp_sound(record->since_ns);
    wait->waited_ns = sp_sound(record->waited_ns);
    wait->collectives = sp_sound(record->collectives);
    wait->step = record->step;
    wait->launches = record->launches;
    wait->collectives_are_old = wait->collectives == 0 || record->collective_ns < step_began_ns;
    sp_text_add(&wait->phase, sp_text_string(&record->phase));
    sp_text_add(&wait->call, sp_text_string(&record->call));
    sp_text_add(&wait->cpu, sp_text_string(&record->cpu));
    sp_text_add(&wait->collective, sp_text_string(&record->collective));
    sp_text_add(&wait->trace, sp_text_string(&record->trace));
    sp_text_ledger_place(&wait->at, &record->at);
    sp_text_ledger_place(&wait->after, &record->after);
    sp_text_ledger_place(&wait->collective_at, &record->collective_at);
}

void sp_wait_free(struct sp_wait *wait)
{
    struct sp_text *texts[] = {&wait->phase, &wait->call,       &wait->at,    &wait->after,
                               &wait->cpu,   &wait->collective, &wait->trace, &wait->collective_at};
    for (size_t i = 0; i < SP_COUNT(texts); i++)
        sp_text_free(texts[i]);
    *wait = (struct sp_wait){0};
}
