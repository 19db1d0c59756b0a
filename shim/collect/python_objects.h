/*
 * The fields of CPython's objects, for both readers of frames. Nothing here follows a pointer, so
 * an object may be the interpreter's own or a copy of its header.
 */
#ifndef SP_COLLECT_PYTHON_OBJECTS_H
#define SP_COLLECT_PYTHON_OBJECTS_H

#include "base/compiler.h"
#include "base/loader.h"
#include "collect/python_frames.h"
#include "collect/python_layouts.h"
#include "collect/python_lines.h"

#include <string.h>

/* Frames with this owner or a higher one mark where C entered the interpreter. */
#define SP_PYTHON_ENTRY_OWNER 3
#define SP_PYTHON_GENERATOR_OWNER 1
/* From 3.14, a frame's references carry flags in their low bits. */
#define SP_PYTHON_REFERENCE_FLAGS ((uintptr_t)3)
#define SP_PYTHON_ADDRESS_BITS 48

struct sp_python_interpreter {
    const struct sp_python_layout *layout;
    const void *code_type, *text_type, *bytes_type;
    struct sp_segment data; /* its static objects, such as the code of frozen modules */
};

/* What sp_python_prepare() has found, if anything. */
bool sp_python_interpreter(struct sp_python_interpreter *python);

SP_INLINE uintptr_t sp_word_at(const void *object, size_t offset)
{
    uintptr_t word;
    memcpy(&word, (const char *)object + offset, sizeof word);
    return word;
}

SP_INLINE uint32_t sp_int_at(const void *object, size_t offset)
{
    uint32_t number;
    memcpy(&number, (const char *)object + offset, sizeof number);
    return number;
}

SP_INLINE const void *sp_pointer_at(const void *object, size_t offset)
{
    const void *pointer;
    memcpy(&pointer, (const char *)object + offset, sizeof pointer);
    return pointer;
}

SP_INLINE const void *sp_python_reference_at(const void *frame, size_t offset)
{
    const char *flagged = sp_pointer_at(frame, offset);
    uintptr_t flags = (uintptr_t)flagged & SP_PYTHON_REFERENCE_FLAGS;
    return flags > 1 || (uintptr_t)flagged == flags ? NULL : flagged - flags;
}

SP_INLINE const void *sp_python_type_of(const struct sp_python_layout *at, const void *object)
{
    return object ? sp_pointer_at(object, at->head - sizeof(void *)) : NULL;
}

/* A new thread's state often takes a dead one's address, so a handle has part of its id too. */
SP_INLINE uintptr_t sp_python_handle(uintptr_t state, uint64_t id)
{
    return state | id << SP_PYTHON_ADDRESS_BITS;
}

SP_INLINE uintptr_t sp_python_state_of(const void *handle)
{
    return (uintptr_t)handle & (((uintptr_t)1 << SP_PYTHON_ADDRESS_BITS) - 1);
}

SP_INLINE bool sp_python_is_entry(const struct sp_python_layout *at, const void *frame)
{
    return at->frame.owner != SP_PYTHON_ABSENT &&
           ((const char *)frame)[at->frame.owner] >= SP_PYTHON_ENTRY_OWNER;
}

/* Only for a layout with a `state`, which is a flag up to 3.9 and an enum in 3.10. */
SP_INLINE bool sp_python_is_executing(const struct sp_python_layout *at, const void *frame)
{
    return ((const char *)frame)[at->frame.state] == (at->minor < 10);
}

/* From 3.13 a hidden frame lies under a constructor, with "__init__" for name and file. */
SP_INLINE bool sp_python_is_hidden(const struct sp_python_layout *at, const void *code)
{
    return sp_pointer_at(code, at->code.name) == sp_pointer_at(code, at->code.file);
}

SP_INLINE uintptr_t sp_python_place_of(const struct sp_python_layout *at, const void *frame)
{
    return at->frame.owner == SP_PYTHON_ABSENT ? sp_int_at(frame, at->frame.place)
                                               : sp_word_at(frame, at->frame.place);
}

/* In bytes. `first` is the address of the first instruction, in versions whose places need one. */
SP_INLINE int64_t sp_python_offset_of(const struct sp_python_layout *at, uintptr_t place,
                                      uintptr_t first)
{
    return at->frame.owner == SP_PYTHON_ABSENT ? (int64_t)(int32_t)place * (at->minor >= 10 ? 2 : 1)
                                               : (int64_t)(place - first);
}

SP_INLINE struct sp_python_text sp_python_text_of(const struct sp_python_layout *at,
                                                  const void *string)
{
    uint32_t state = sp_int_at(string, at->head + SP_PYTHON_TEXT_STATE) >> at->text.kind_shift;
    bool compact = state & 1U << 3;
    bool ascii = state & 1U << 4;
    return (struct sp_python_text){
        .data = (const char *)string + (ascii ? at->text.ascii_size : at->text.compact_size),
        .length = compact ? sp_word_at(string, at->head + SP_PYTHON_LENGTH) : 0,
        .width = state & 7,
    };
}

/* `bytes` is the object that the code names as its `lines`. */
SP_INLINE struct sp_line_table sp_python_line_table(const struct sp_python_layout *at,
                                                    const void *code, const void *bytes)
{
    return (struct sp_line_table){
        .bytes = (const uint8_t *)bytes + at->head + SP_PYTHON_BYTES,
        .length = sp_word_at(bytes, at->head + SP_PYTHON_LENGTH),
        .first_line = (int32_t)sp_int_at(code, at->code.first_line),
        .minor = at->minor,
    };
}

#endif
