/*
 * Reads another thread's Python stack, without the GIL and without calling the interpreter. That
 * thread may be running or long gone, so every byte comes through collect/host_memory.h.
 */
#ifndef SP_COLLECT_PYTHON_PEEK_H
#define SP_COLLECT_PYTHON_PEEK_H

#include <stddef.h>
#include <stdint.h>

struct sp_python_sight {
    const char *function, *file; /* from sp_stack_name(), never NULL */
    uint32_t line;               /* 0 if it has none */
};

/*
 * Where a thread is now, innermost first. `thread` is from sp_python_thread(), and may be NULL.
 * Returns the number of frames, or 0 if that is unknown. Of a stack that is deeper than `most`, the
 * outermost `most` / 2 frames follow the innermost. Of a thread that is running, the inner frames
 * that come and go while they are read are left out.
 *
 * For one thread only. It may be called whether or not there is an interpreter.
 */
size_t sp_python_peek(const void *thread, struct sp_python_sight *frames, size_t most);

#endif
