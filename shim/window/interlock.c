#include "window/interlock.h"

struct sp_interlock sp_interlock = {.idle_since = SP_NEVER, .patience = SP_PATIENCE};

bool sp_interlock_claim(bool despite_captures)
{
    if (atomic_exchange(&sp_interlock.switching, true))
        return false;
    if (sp_interlock.captures == 0 || despite_captures)
        return true;
    sp_interlock.switching = false;
    sp_bell_ring(&sp_interlock.changed);
    return false;
}

void sp_interlock_release(void)
{
    sp_interlock.in_cupti_since = 0;
    sp_interlock.switching = false;
    sp_bell_ring(&sp_interlock.changed);
}

bool sp_interlock_has_hung(void)
{
    uint64_t since = sp_interlock.in_cupti_since;
    return since != 0 && sp_now() > since + sp_interlock.patience;
}

bool sp_interlock_await(bool (*done)(void), uint64_t timeout)
{
    uint64_t deadline = sp_now() + timeout;
    for (;;) {
        uint32_t ticket = sp_bell_ticket(&sp_interlock.changed);
        if (done())
            return true;
        if (sp_interlock_has_hung() || !sp_bell_wait(&sp_interlock.changed, ticket, deadline))
            return false;
    }
}
