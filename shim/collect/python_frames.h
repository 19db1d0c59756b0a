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

#define SP_LONGEST_PYTHON_NAME 1024
#define SP_PYTHON_UNNAMED "<unnamed>"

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
/*
 * Names the calling thread for sp_python_peek(), for as long as it keeps its interpreter state. It
 * is no pointer to follow. NULL if it has none, or no known interpreter was found. Cheap.
 */
const void *sp_python_thread(void);
/* Whether an interpreter was found whose layout is known. If not, nothing below may be called. */
bool sp_python_is_readable(void);

/* Fills `frames`, innermost first. Returns their number: 0 if there are none, or over `most`. */
size_t sp_python_stack(struct sp_python_frame *frames, size_t most);

/*
 * The same for a stack of any depth. Of one that is too deep, the innermost and the outermost
 * `most` / 2 frames are kept, and `*is_cut` is set. `most` is even.
 */
size_t sp_python_stack_ends(struct sp_python_frame *frames, size_t most, bool *is_cut);

/* 0 if it has none. It reads the function's line table from the start. */
uint32_t sp_python_line(const struct sp_python_frame *frame);
/* Differs between two code objects that have had the same address, if their lines would. */
uint64_t sp_python_edition(const struct sp_python_frame *frame);

struct sp_python_text sp_python_function(const struct sp_python_frame *frame);
struct sp_python_text sp_python_file(const struct sp_python_frame *frame);
bool sp_python_ends_with(struct sp_python_text text, const char *ascii, size_t length);
/* Fills `size` bytes at most, with a NUL. A text that is too long keeps its end. */
void sp_python_to_utf8(struct sp_python_text text, char *out, size_t size);

/* For a function that is declared as f(*args, ...): args[0], or NULL. */
const void *sp_python_first_argument(const struct sp_python_frame *frame);
const char *sp_python_class_name(const void *object);

#endif
