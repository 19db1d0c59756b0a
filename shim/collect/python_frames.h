/*
 * Reads the calling thread's own Python stack, without the GIL. A thread's frames stand still while
 * it is in C, and they keep their code alive. Nothing read may be followed after that call returns.
 *
 * But an interpreter that is ending frees its daemon threads' frames, and waits for no reader. So
 * every object is read straight after asking whether it is ending.
 */
#ifndef SP_COLLECT_PYTHON_FRAMES_H
#define SP_COLLECT_PYTHON_FRAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sp_python_frame {
    const void *frame;
    const void *code;
    uintptr_t place; /* later in the function is greater */
};

/* `length` characters of `width` bytes each. */
struct sp_python_text {
    const void *data;
    size_t length;
    unsigned width;
};

/* Looks for an interpreter in this process. It takes the loader's lock. */
void sp_python_prepare(void);
/* Whether it found one whose layout is known. If not, nothing below may be called. */
bool sp_python_is_readable(void);

/* Fills `frames`, innermost first. Returns their number: 0 if there are none, or over `most`. */
size_t sp_python_stack(struct sp_python_frame *frames, size_t most);

struct sp_python_text sp_python_function(const struct sp_python_frame *frame);
struct sp_python_text sp_python_file(const struct sp_python_frame *frame);
bool sp_python_ends_with(struct sp_python_text text, const char *ascii, size_t length);

/* For a function that is declared as f(*args, ...): args[0], or NULL. */
const void *sp_python_first_argument(const struct sp_python_frame *frame);
const char *sp_python_class_name(const void *object);

#endif
