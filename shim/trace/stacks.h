/*
 * The distinct stacks that calls were made from, as a tree of frames. A stack is the number of its
 * innermost frame, and 0 is none. The table is bounded and only grows, so a number is good for
 * ever.
 */
#ifndef SP_TRACE_STACKS_H
#define SP_TRACE_STACKS_H

#include <stdint.h>

#define SP_MOST_STACKS 262144
/* Stands for every new stack once the table is full. */
#define SP_STACK_NOT_KEPT 1

struct sp_stack {
    const char *function, *file; /* static, or from sp_stack_name(). A label has "" for its file */
    uint32_t caller;             /* a lower number, or 0 */
    uint32_t line;               /* 0 if unknown */

    /* Set by the table. */
    uint32_t shown; /* the frame whose line to show: see base/python_path.h */
    uint8_t owner;  /* of that frame */
};

/*
 * A lasting copy, the same for equal texts. NULL once they fill their room: generated code has no
 * end of names, which must not crowd those of kernels out of base/intern.h.
 */
const char *sp_stack_name(const char *text);

/* Thread-safe. It takes a lock, and allocates, only for a frame that is new. Never 0.
 * A name that is NULL gives SP_STACK_NOT_KEPT. */
uint32_t sp_stack_add(uint32_t caller, const char *function, const char *file, uint32_t line);

/* For a number that sp_stack_add() gave. Takes no lock. */
const struct sp_stack *sp_stack_at(uint32_t stack);

#endif
