#include "collect/python_frames.h"

#include "base/loader.h"
#include "collect/python_layouts.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Frames with this owner or a higher one mark where C entered the interpreter. */
#define ENTRY_OWNER 3
/* From 3.14, a frame's references carry flags in their low bits. */
#define REFERENCE_FLAGS ((uintptr_t)3)

/* Written before `layout`, which publishes them. Threads that race here find the same values. */
static void *(*_Atomic this_thread)(void);
static int (*_Atomic is_finalizing)(void);
static const void *_Atomic code_type, *_Atomic tuple_type, *_Atomic text_type;
static const struct sp_python_layout *_Atomic layout;

static uintptr_t word_at(const void *object, size_t offset)
{
    uintptr_t word;
    memcpy(&word, (const char *)object + offset, sizeof word);
    return word;
}

static uint32_t int_at(const void *object, size_t offset)
{
    uint32_t number;
    memcpy(&number, (const char *)object + offset, sizeof number);
    return number;
}

static const void *pointer_at(const void *object, size_t offset)
{
    const void *pointer;
    memcpy(&pointer, (const char *)object + offset, sizeof pointer);
    return pointer;
}

static const void *reference_at(const void *frame, size_t offset)
{
    const char *flagged = pointer_at(frame, offset);
    uintptr_t flags = (uintptr_t)flagged & REFERENCE_FLAGS;
    return flags > 1 || (uintptr_t)flagged == flags ? NULL : flagged - flags;
}

static const void *type_of(const struct sp_python_layout *at, const void *object)
{
    return object ? pointer_at(object, at->head - sizeof(void *)) : NULL;
}

/* 0 for anything but a final release of Python 3: layouts change between pre-releases. */
static unsigned minor_version(const char *version)
{
    char *rest = NULL;
    unsigned long minor = strncmp(version, "3.", 2) == 0 ? strtoul(version + 2, &rest, 10) : 0;
    if (!rest || *rest != '.')
        return 0;
    rest += 1 + strspn(rest + 1, "0123456789");
    return *rest == ' ' || *rest == '+' ? (unsigned)minor : 0;
}

static void *exported(const char *name)
{
    return sp_loader_symbol(RTLD_DEFAULT, name);
}

void sp_python_prepare(void)
{
    const char *(*get_version)(void) = layout ? NULL : exported("Py_GetVersion");
    if (!get_version)
        return;
    void *finalizing = exported("Py_IsFinalizing");
    const void *type_type = exported("PyType_Type");
    is_finalizing = finalizing ? finalizing : exported("_Py_IsFinalizing");
    this_thread = exported("PyGILState_GetThisThreadState");
    code_type = exported("PyCode_Type");
    tuple_type = exported("PyTuple_Type");
    text_type = exported("PyUnicode_Type");
    if (!is_finalizing || !this_thread || !type_type || !code_type || !tuple_type || !text_type)
        return;

    unsigned minor = minor_version(get_version());
    for (size_t i = 0; i < SP_COUNT(sp_python_layouts); i++) {
        const struct sp_python_layout *row = &sp_python_layouts[i];
        if (row->minor == minor && type_of(row, code_type) == type_type &&
            word_at(code_type, row->head + SP_PYTHON_TYPE_SIZE) == row->code_size)
            layout = row;
    }
}

bool sp_python_is_readable(void)
{
    return layout != NULL;
}

static const void *innermost_frame(const struct sp_python_layout *at)
{
    const void *holder = is_finalizing() ? NULL : this_thread();
    if (is_finalizing())
        return NULL;
    if (holder && at->thread.cframe != SP_PYTHON_ABSENT)
        holder = pointer_at(holder, at->thread.cframe);
    return holder ? pointer_at(holder, at->thread.frame) : NULL;
}

/* NULL for a frame that Python's own tracebacks leave out. */
static const void *code_of(const struct sp_python_layout *at, const void *frame)
{
    if (at->frame.owner != SP_PYTHON_ABSENT &&
        ((const char *)frame)[at->frame.owner] >= ENTRY_OWNER)
        return NULL;
    const void *code = reference_at(frame, at->frame.code);
    if (type_of(at, code) != code_type)
        return NULL;
    /* From 3.13 a hidden frame lies under a constructor, with "__init__" for name and file. */
    return pointer_at(code, at->code.name) == pointer_at(code, at->code.file) ? NULL : code;
}

size_t sp_python_stack(struct sp_python_frame *frames, size_t most)
{
    const struct sp_python_layout *at = layout;
    size_t count = 0;
    for (const void *frame = innermost_frame(at); frame;
         frame = pointer_at(frame, at->frame.previous)) {
        if (is_finalizing())
            return 0;
        const void *code = code_of(at, frame);
        if (!code)
            continue;
        if (count == most)
            return 0;
        uintptr_t place = at->frame.owner == SP_PYTHON_ABSENT ? int_at(frame, at->frame.place)
                                                              : word_at(frame, at->frame.place);
        frames[count++] = (struct sp_python_frame){frame, code, place};
    }
    return count;
}

static struct sp_python_text text_of(const struct sp_python_layout *at, const void *string)
{
    if (!string || type_of(at, string) != text_type)
        return (struct sp_python_text){0};
    uint32_t state = int_at(string, at->head + SP_PYTHON_TEXT_STATE) >> at->text.kind_shift;
    bool compact = state & 1U << 3;
    bool ascii = state & 1U << 4;
    return (struct sp_python_text){
        .data = (const char *)string + (ascii ? at->text.ascii_size : at->text.compact_size),
        .length = compact ? word_at(string, at->head + SP_PYTHON_LENGTH) : 0,
        .width = state & 7,
    };
}

struct sp_python_text sp_python_function(const struct sp_python_frame *frame)
{
    const struct sp_python_layout *at = layout;
    return text_of(at, is_finalizing() ? NULL : pointer_at(frame->code, at->code.name));
}

struct sp_python_text sp_python_file(const struct sp_python_frame *frame)
{
    const struct sp_python_layout *at = layout;
    return text_of(at, is_finalizing() ? NULL : pointer_at(frame->code, at->code.file));
}

bool sp_python_ends_with(struct sp_python_text text, const char *ascii, size_t length)
{
    if (text.length < length)
        return false;
    const char *end = (const char *)text.data + (text.length - length) * text.width;
    if (text.width == 1)
        return memcmp(end, ascii, length) == 0;
    for (size_t i = 0; i < length; i++) {
        uint32_t character = 0; /* little-endian */
        memcpy(&character, end + i * text.width, SP_MIN(text.width, sizeof character));
        if (character != (unsigned char)ascii[i])
            return false;
    }
    return true;
}

const void *sp_python_first_argument(const struct sp_python_frame *frame)
{
    const struct sp_python_layout *at = layout;
    const void *arguments = is_finalizing() ? NULL : reference_at(frame->frame, at->frame.locals);
    if (!arguments || type_of(at, arguments) != tuple_type ||
        word_at(arguments, at->head + SP_PYTHON_LENGTH) == 0)
        return NULL;
    return pointer_at(arguments, at->tuple_items);
}

const char *sp_python_class_name(const void *object)
{
    const struct sp_python_layout *at = layout;
    return is_finalizing() ? "" : pointer_at(type_of(at, object), at->head + SP_PYTHON_TYPE_NAME);
}
