/* The Python stack to which a hooked call is put down. */
#ifndef SP_HOOKS_CALL_STACK_H
#define SP_HOOKS_CALL_STACK_H

#include <stdint.h>

/*
 * For the calling thread, inside a hook: a number of trace/stacks.h, or 0 if the process has no
 * Python that can be read. `stretch` changes whenever calls have gone by without this being asked.
 */
uint32_t sp_call_stack(uint64_t stretch);

#endif
