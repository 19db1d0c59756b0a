#include "base/mishap.h"

#include "base/log.h"

#include <stdatomic.h>

static const char *_Atomic first;

void sp_mishap_note(const char *what)
{
    const char *none = NULL;
    atomic_compare_exchange_strong(&first, &none, what);
}

void sp_mishap_note_no_memory(void)
{
    sp_mishap_note("memory ran out");
}

const char *sp_mishap(void)
{
    return first;
}

void sp_mishap_report(void)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    const char *what = first;
    if (what && !atomic_flag_test_and_set(&said))
        sp_log(
            SP_LOG_QUIET,
            "%s, so steps may be miscounted, and traces, ledger lines or messages may be missing",
            what);
}
