#include "collect/python_frames.h"

#include "base/loader.h"
#include "collect/python_layouts.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Frames with this owner or a higher one mark where C entered the interpreter. */
#define ENTRY_OWNER 3
/* From 3.14, a frame's references carry flags in their low bits. */
#define REFERENCE_FLAGS ((uintptr_t)3)
/* Hidden frames lie between visible ones. More than this for each means a loop in freed memory. */
#define MOST_HIDDEN 3

/* Written before `layout`, which publishes them. Threads that race here find the same values. */
static void *(*_Atomic this_thread)(void);
static int (*_Atomic is_finalizing)(void);
static const void *_Atomic code_type, *_Atomic tuple_type, *_Atomic text_type;
static const struct sp_python_layout *_Atomic layout;

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot take parentheses
#define FIELD_READER(name, type)                                                            \
    SP_INLINE type name(struct sp_python_reader *reader, const void *object, size_t offset) \
    {                                                                                       \
        type value;                                                                         \
        sp_peek(&reader->memory, &value, (const char *)object + offset, sizeof value);      \
        return value;                                                                       \
    }
// NOLINTEND(bugprone-macro-parentheses)
FIELD_READER(byte_at, char)
FIELD_READER(int_at, uint32_t)
FIELD_READER(word_at, uintptr_t)
FIELD_READER(pointer_at, const void *)

static const void *reference_at(struct sp_python_reader *reader, const void *frame, size_t offset)
{
    const char *flagged = pointer_at(reader, frame, offset);
    uintptr_t flags = (uintptr_t)flagged & REFERENCE_FLAGS;
    return flags > 1 || (uintptr_t)flagged == flags ? NULL : flagged - flags;
}

static const void *type_of(struct sp_python_reader *reader, const void *object)
{
    return object ? pointer_at(reader, object, reader->layout->head - sizeof(void *)) : NULL;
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

/* Type objects are static, so they can be read directly. */
static bool describes(const struct sp_python_layout *row, const void *type_type)
{
    const char *header_end = (const char *)code_type + row->head;
    const void *type;
    uintptr_t size;
    memcpy(&type, header_end - sizeof type, sizeof type);
    memcpy(&size, header_end + SP_PYTHON_TYPE_SIZE, sizeof size);
    return type == type_type && size == row->code_size;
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
        if (row->minor == minor && describes(row, type_type))
            layout = row;
    }
}

bool sp_python_is_readable(void)
{
    return layout != NULL;
}

static void begin_reading(struct sp_python_reader *reader)
{
    /* The main thread is the one that ends the interpreter, so its own frames are safe. */
    if (!reader->layout && syscall(SYS_gettid) != getpid())
        reader->memory.process = getpid();
    reader->layout = layout;
    sp_peek_afresh(&reader->memory);
}

static const void *innermost_frame(struct sp_python_reader *reader)
{
    const struct sp_python_layout *at = reader->layout;
    const void *holder = is_finalizing() ? NULL : this_thread();
    if (holder && at->thread.cframe != SP_PYTHON_ABSENT)
        holder = pointer_at(reader, holder, at->thread.cframe);
    return holder ? pointer_at(reader, holder, at->thread.frame) : NULL;
}

/* NULL for a frame that Python's own tracebacks leave out. */
static const void *code_of(struct sp_python_reader *reader, const void *frame)
{
    const struct sp_python_layout *at = reader->layout;
    if (at->frame.owner != SP_PYTHON_ABSENT &&
        byte_at(reader, frame, at->frame.owner) >= ENTRY_OWNER)
        return NULL;
    const void *code = reference_at(reader, frame, at->frame.code);
    if (type_of(reader, code) != code_type)
        return NULL;
    /* From 3.13 a hidden frame lies under a constructor, with "__init__" for name and file. */
    const void *name = pointer_at(reader, code, at->code.name);
    return name == pointer_at(reader, code, at->code.file) ? NULL : code;
}

size_t sp_python_stack(struct sp_python_reader *reader, struct sp_python_frame *frames, size_t most)
{
    begin_reading(reader);
    const struct sp_python_layout *at = reader->layout;
    size_t count = 0;
    size_t hidden = 0;
    for (const void *frame = innermost_frame(reader); frame;
         frame = pointer_at(reader, frame, at->frame.previous)) {
        const void *code = code_of(reader, frame);
        if (code ? count == most : ++hidden > MOST_HIDDEN * most)
            return 0;
        if (!code)
            continue;
        uintptr_t place = at->frame.owner == SP_PYTHON_ABSENT
                              ? int_at(reader, frame, at->frame.place)
                              : word_at(reader, frame, at->frame.place);
        frames[count++] = (struct sp_python_frame){frame, code, place};
    }
    return count;
}

bool sp_python_is_ending(void)
{
    return is_finalizing();
}

static struct sp_python_text text_of(struct sp_python_reader *reader, const void *string)
{
    const struct sp_python_layout *at = reader->layout;
    if (type_of(reader, string) != text_type)
        return (struct sp_python_text){0};
    uint32_t state = int_at(reader, string, at->head + SP_PYTHON_TEXT_STATE) >> at->text.kind_shift;
    bool compact = state & 1U << 3;
    bool ascii = state & 1U << 4;
    return (struct sp_python_text){
        .data = (const char *)string + (ascii ? at->text.ascii_size : at->text.compact_size),
        .length = compact ? word_at(reader, string, at->head + SP_PYTHON_LENGTH) : 0,
        .width = state & 7,
    };
}

struct sp_python_text sp_python_function(struct sp_python_reader *reader,
                                         const struct sp_python_frame *frame)
{
    return text_of(reader, pointer_at(reader, frame->code, reader->layout->code.name));
}

struct sp_python_text sp_python_file(struct sp_python_reader *reader,
                                     const struct sp_python_frame *frame)
{
    return text_of(reader, pointer_at(reader, frame->code, reader->layout->code.file));
}

bool sp_python_ends_with(struct sp_python_reader *reader, struct sp_python_text text,
                         const char *ascii, size_t length)
{
    if (text.length < length)
        return false;
    const char *end = (const char *)text.data + (text.length - length) * text.width;
    if (text.width == 1 && !reader->memory.process)
        return memcmp(end, ascii, length) == 0;
    for (size_t i = 0; i < length; i++) {
        uint32_t character = 0; /* little-endian */
        sp_peek(&reader->memory, &character, end + i * text.width,
                SP_MIN(text.width, sizeof character));
        if (character != (unsigned char)ascii[i])
            return false;
    }
    return true;
}

const void *sp_python_first_argument(struct sp_python_reader *reader,
                                     const struct sp_python_frame *frame)
{
    const struct sp_python_layout *at = reader->layout;
    const void *arguments = reference_at(reader, frame->frame, at->frame.locals);
    if (type_of(reader, arguments) != tuple_type ||
        word_at(reader, arguments, at->head + SP_PYTHON_LENGTH) == 0)
        return NULL;
    return pointer_at(reader, arguments, at->tuple_items);
}

void sp_python_class_name(struct sp_python_reader *reader, const void *object, char *name,
                          size_t size)
{
    const void *type = type_of(reader, object);
    const void *text =
        type ? pointer_at(reader, type, reader->layout->head + SP_PYTHON_TYPE_NAME) : NULL;
    size_t length = 0;
    while (text && length + 1 < size && (name[length] = byte_at(reader, text, length)))
        length++;
    name[length] = '\0';
}
