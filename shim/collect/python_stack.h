/* Turns the calling thread's Python frames into a number of trace/stacks.h. */
#ifndef SP_COLLECT_PYTHON_STACK_H
#define SP_COLLECT_PYTHON_STACK_H

#include "collect/python_frames.h"

#define SP_KEPT_FRAMES 256
#define SP_CACHED_PLACES 2048

/* An instruction of a code object. Neither pointer is followed: the object may be long gone. */
struct sp_python_place {
    const void *code;
    uintptr_t place;
    uint64_t edition;
};

/* One thread's. All zeros is a new one. */
struct sp_python_memo {
    /* Its last stack, outermost first, of which the next mostly shares the start. */
    struct sp_python_level {
        struct sp_python_place at;
        uint32_t caller, stack;
    } last[SP_KEPT_FRAMES];
    struct sp_python_source {
        struct sp_python_place at;
        const char *function, *file;
        uint32_t line;
    } sources[SP_CACHED_PLACES];
    struct sp_python_met {
        const void *code;
        uint64_t walk, edition;
    } met[64];
    uint64_t walks;

    struct sp_python_frame frames[SP_KEPT_FRAMES];
    char text[SP_LONGEST_PYTHON_NAME];
};

/* The thread's frames, hung under the stack `root`. Just `root` if it has none. */
uint32_t sp_python_stack_number(struct sp_python_memo *memo, uint32_t root);

#endif
