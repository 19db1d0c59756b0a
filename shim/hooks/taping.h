/* Puts hooked calls on their thread's tape: see window/slow/tape.h. */
#ifndef SP_HOOKS_TAPING_H
#define SP_HOOKS_TAPING_H

#include "hooks/kernels.h"
#include "window/slow/tape.h"

/* `kernel` may be NULL. */
SP_INLINE struct sp_taped *sp_taping_begin(struct sp_tape *tape, const char *name,
                                           const struct sp_kernel *kernel, uint32_t tag)
{
    struct sp_taped *call = sp_tape_begin(tape, name, kernel ? kernel->name : NULL, tag);
    if (kernel && kernel->is_collective)
        sp_tape_note_collective(tape, call);
    return call;
}

/* The stack for a call that sp_tape_end() has picked. Only inside a hook's slow path. */
uint32_t sp_taping_stack(const struct sp_tape *tape);

/* What is left to do when sp_tape_end() picks a launch of the idle path. */
void sp_taping_annotate(struct sp_tape *tape, struct sp_taped *call, uint64_t since);

#endif
