#include "collect/python_frames.h"

#include "base/loader.h"
#include "collect/python_objects.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A walk ends here, even if a signal handler has met a chain of frames that is being changed. */
#define DEEPEST_WALK 1000000
/* With its names, so much of its line table stands for a code object that has no version. */
#define SAMPLED_BYTES 256

/* Written before `layout`, which publishes them. Threads that race here find the same values. */
static void *(*_Atomic this_thread)(void);
static int (*_Atomic is_finalizing)(void);
static const void *_Atomic code_type, *_Atomic tuple_type, *_Atomic text_type, *_Atomic bytes_type;
static _Atomic uintptr_t data_start, data_end;
static const struct sp_python_layout *_Atomic layout;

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
    bytes_type = exported("PyBytes_Type");
    if (!is_finalizing || !this_thread || !type_type || !code_type || !tuple_type || !text_type)
        return;

    struct sp_segment data = sp_loader_segment_of(code_type);
    data_start = data.start;
    data_end = data.end;

    unsigned minor = minor_version(get_version());
    for (size_t i = 0; i < SP_COUNT(sp_python_layouts); i++) {
        const struct sp_python_layout *row = &sp_python_layouts[i];
        if (row->minor == minor && sp_python_type_of(row, code_type) == type_type &&
            sp_word_at(code_type, row->head + SP_PYTHON_TYPE_SIZE) == row->code_size)
            layout = row;
    }
}

bool sp_python_is_readable(void)
{
    return layout != NULL;
}

bool sp_python_interpreter(struct sp_python_interpreter *python)
{
    const struct sp_python_layout *at = layout;
    *python = (struct sp_python_interpreter){
        at, code_type, text_type, bytes_type, {data_start, data_end}};
    return at != NULL;
}

SP_INLINE const void *own_state(void)
{
    const void *state = is_finalizing() ? NULL : this_thread();
    return is_finalizing() ? NULL : state;
}

const void *sp_python_thread(void)
{
    const struct sp_python_layout *at = layout;
    const void *state = at ? own_state() : NULL;
    if (!state || sp_python_state_of(state) != (uintptr_t)state)
        return NULL;
    uintptr_t handle = sp_python_handle((uintptr_t)state, sp_word_at(state, at->thread.id));
    return sp_pointer_at(&handle, 0);
}

static const void *innermost_frame(const struct sp_python_layout *at)
{
    const void *holder = own_state();
    if (holder && at->thread.cframe != SP_PYTHON_ABSENT)
        holder = sp_pointer_at(holder, at->thread.cframe);
    return holder ? sp_pointer_at(holder, at->thread.frame) : NULL;
}

/* NULL for a frame that Python's own tracebacks leave out. */
SP_INLINE const void *code_of(const struct sp_python_layout *at, const void *frame)
{
    if (sp_python_is_entry(at, frame))
        return NULL;
    const void *code = sp_python_reference_at(frame, at->frame.code);
    if (sp_python_type_of(at, code) != code_type)
        return NULL;
    return sp_python_is_hidden(at, code) ? NULL : code;
}

static void reverse(struct sp_python_frame *frames, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        struct sp_python_frame kept = frames[i];
        frames[i] = frames[count - 1 - i];
        frames[count - 1 - i] = kept;
    }
}

/* Returns the depth, or 0 beyond `deepest`. Frames beyond `most` go round its second half. */
SP_INLINE size_t walk(struct sp_python_frame *frames, size_t most, size_t deepest)
{
    const struct sp_python_layout *at = layout;
    size_t depth = 0;
    size_t slot = 0;
    for (const void *frame = innermost_frame(at); frame;
         frame = sp_pointer_at(frame, at->frame.previous)) {
        if (is_finalizing())
            return 0;
        const void *code = code_of(at, frame);
        if (!code)
            continue;
        if (depth++ == deepest)
            return 0;
        frames[slot] = (struct sp_python_frame){frame, code, sp_python_place_of(at, frame)};
        slot = slot + 1 == most ? most / 2 : slot + 1;
    }
    return depth;
}

size_t sp_python_stack(struct sp_python_frame *frames, size_t most)
{
    return walk(frames, most, most);
}

size_t sp_python_stack_ends(struct sp_python_frame *frames, size_t most, bool *is_cut)
{
    size_t depth = walk(frames, most, DEEPEST_WALK);
    size_t half = most / 2;
    *is_cut = depth > most;
    if (!*is_cut || half == 0)
        return SP_MIN(depth, most);
    size_t oldest = depth % half;
    reverse(frames + half, oldest);
    reverse(frames + half + oldest, half - oldest);
    reverse(frames + half, half);
    return most;
}

SP_INLINE struct sp_python_text text_of(const struct sp_python_layout *at, const void *string)
{
    if (!string || sp_python_type_of(at, string) != text_type)
        return (struct sp_python_text){0};
    return sp_python_text_of(at, string);
}

struct sp_python_text sp_python_function(const struct sp_python_frame *frame)
{
    const struct sp_python_layout *at = layout;
    return text_of(at, is_finalizing() ? NULL : sp_pointer_at(frame->code, at->code.name));
}

struct sp_python_text sp_python_file(const struct sp_python_frame *frame)
{
    const struct sp_python_layout *at = layout;
    return text_of(at, is_finalizing() ? NULL : sp_pointer_at(frame->code, at->code.file));
}

static uint32_t character_at(struct sp_python_text text, size_t index)
{
    uint32_t character = 0; /* little-endian */
    memcpy(&character, (const char *)text.data + index * text.width,
           SP_MIN(text.width, sizeof character));
    return character;
}

bool sp_python_ends_with(struct sp_python_text text, const char *ascii, size_t length)
{
    if (text.length < length)
        return false;
    const char *end = (const char *)text.data + (text.length - length) * text.width;
    if (text.width == 1)
        return memcmp(end, ascii, length) == 0;
    for (size_t i = 0; i < length; i++) {
        if (character_at(text, text.length - length + i) != (unsigned char)ascii[i])
            return false;
    }
    return true;
}

/* Returns the number of bytes. A surrogate, which stands for a byte that was no UTF-8, is U+FFFD.
 */
static size_t encode(uint32_t character, unsigned char out[4])
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    if (character == 0 || (character >= 0xd800 && character <= 0xdfff))
        character = 0xfffd;
    size_t more = (size_t)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    for (size_t i = more; i > 0; i--, character >>= 6)
        out[i] = 0x80 | (character & 0x3f);
    out[0] = (unsigned char)(leads[more] | character);
    return more + 1;
}

void sp_python_to_utf8(struct sp_python_text text, char *out, size_t size)
{
    size_t first = size - 1;
    for (size_t i = text.length; i-- > 0;) {
        unsigned char bytes[4];
        size_t count = encode(character_at(text, i), bytes);
        if (count > first)
            break;
        first -= count;
        memcpy(out + first, bytes, count);
    }
    out[size - 1] = '\0';
    memmove(out, out + first, size - first);
}

static struct sp_line_table line_table_of(const struct sp_python_layout *at, const void *code)
{
    return sp_python_line_table(at, code, sp_pointer_at(code, at->code.lines));
}

static uintptr_t first_instruction(const struct sp_python_layout *at,
                                   const struct sp_python_frame *frame)
{
    uint32_t copy =
        at->frame.copy == SP_PYTHON_ABSENT ? 0 : sp_int_at(frame->frame, at->frame.copy);
    if (copy == 0)
        return (uintptr_t)frame->code + at->code_size;
    /* Another thread may replace the list, which follows its length, with a longer one. */
    const _Atomic uintptr_t *_Atomic const *list =
        (const void *)((const char *)frame->code + at->code.copies);
    for (;;) {
        const _Atomic uintptr_t *copies = *list;
        uintptr_t first = copies[1 + copy];
        if (copies == *list)
            return first;
    }
}

uint32_t sp_python_line(const struct sp_python_frame *frame)
{
    const struct sp_python_layout *at = layout;
    if (is_finalizing())
        return 0;
    int64_t offset = sp_python_offset_of(at, frame->place, first_instruction(at, frame));
    return sp_line_at(line_table_of(at, frame->code), offset);
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    return ((hash << 29 | hash >> 35) ^ word) * UINT64_C(0x9e3779b97f4a7c15);
}

/* The bytes follow an object's header, so a whole word can be read that ends where they do. */
SP_INLINE uint64_t mix_bytes(uint64_t hash, const void *bytes, size_t count)
{
    uint64_t sum = (uintptr_t)bytes + ((uint64_t)count << 48);
    for (size_t i = 0; i + sizeof sum < count; i += sizeof sum)
        sum = (sum << 7 | sum >> 57) + sp_word_at(bytes, i);
    uint64_t last = count ? sp_word_at((const char *)bytes + count - sizeof last, 0) : 0;
    return mix(mix(hash, sum), count && count < sizeof last ? last >> (64 - 8 * count) : last);
}

uint64_t sp_python_edition(const struct sp_python_frame *frame)
{
    const struct sp_python_layout *at = layout;
    if (is_finalizing())
        return 0;
    /* It is 0 too once the interpreter has run out of numbers. */
    uint32_t version =
        at->code.version == SP_PYTHON_ABSENT ? 0 : sp_int_at(frame->code, at->code.version);
    if (version != 0)
        return version;
    struct sp_python_text name = text_of(at, sp_pointer_at(frame->code, at->code.name));
    struct sp_python_text file = text_of(at, sp_pointer_at(frame->code, at->code.file));
    struct sp_line_table table = line_table_of(at, frame->code);
    uint64_t hash = mix_bytes((uint32_t)table.first_line, name.data, name.length * name.width);
    hash = mix_bytes(hash, file.data, file.length * file.width);
    return mix_bytes(hash + table.length, table.bytes, SP_MIN(table.length, SAMPLED_BYTES));
}

const void *sp_python_first_argument(const struct sp_python_frame *frame)
{
    const struct sp_python_layout *at = layout;
    const void *arguments =
        is_finalizing() ? NULL : sp_python_reference_at(frame->frame, at->frame.locals);
    if (!arguments || sp_python_type_of(at, arguments) != tuple_type ||
        sp_word_at(arguments, at->head + SP_PYTHON_LENGTH) == 0)
        return NULL;
    return sp_pointer_at(arguments, at->tuple_items);
}

const char *sp_python_class_name(const void *object)
{
    const struct sp_python_layout *at = layout;
    return is_finalizing()
               ? ""
               : sp_pointer_at(sp_python_type_of(at, object), at->head + SP_PYTHON_TYPE_NAME);
}
