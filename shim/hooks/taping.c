#include "hooks/taping.h"

#include "base/guest.h"
#include "base/thread.h"
#include "hooks/call_stack.h"
#include "window/state.h"

uint32_t sp_taping_stack(const struct sp_tape *tape)
{
    /* Apart from the numbers of collections. A walk on its own ends the stretch before it. */
    static _Atomic uint16_t stretch;
    if (!sp_collects(&sp_config, SP_COLLECT_PYTHON))
        return 0;
    return sp_call_stack(0x8000U | (tape->walks_wanted > 1 ? stretch : ++stretch));
}

void sp_taping_annotate(struct sp_tape *tape, struct sp_taped *call, uint64_t since)
{
    /* A signal handler's launch, which may have interrupted a walk. */
    if (sp_thread_inside)
        return;
    struct sp_guest guest = sp_guest_enter();
    sp_thread_inside = true;
    sp_tape_annotate(tape, call, since, sp_taping_stack(tape));
    sp_thread_inside = false;
    sp_guest_leave(&guest);
}
