/*
 * Where CPython keeps the fields that we read, in bytes, on 64-bit Linux. No exported function
 * reads a stack without the GIL. A test holds each row to that release's own headers.
 */
#ifndef SP_COLLECT_PYTHON_LAYOUTS_H
#define SP_COLLECT_PYTHON_LAYOUTS_H

#include <stdint.h>

#define SP_PYTHON_ABSENT UINT16_MAX

struct sp_python_layout {
    uint16_t minor;
    uint16_t head;      /* the size of an object's header, which ends with its type */
    uint16_t code_size; /* with `head`, tells this build from a debugging or free-threaded one */
    struct {
        uint16_t cframe; /* if not absent, `frame` is in the struct that this points to */
        uint16_t frame;
        uint16_t id; /* counts the interpreter's threads */
    } thread;
    struct {
        uint16_t previous, code;
        uint16_t place; /* an instruction's address; without an `owner`, its index as an int */
        uint16_t owner, locals;
        uint16_t copy;  /* which of its code's `copies` it runs */
        uint16_t state; /* without an `owner`: a byte that says whether it is executing */
    } frame;
    struct {
        uint16_t file, name, first_line, lines;
        uint16_t version; /* tells it from an earlier code object at that address */
        uint16_t copies;  /* of its instructions, for the threads of a free-threaded build */
    } code;
    uint16_t tuple_items;
    struct {
        uint16_t kind_shift; /* in its state; the bits for compact and ASCII follow the kind's */
        uint16_t ascii_size, compact_size;
    } text;
};

/* clang-format off */
#define NO SP_PYTHON_ABSENT
static const struct sp_python_layout sp_python_layouts[] = {
    { 8, 16, 176, {NO, 24, 256}, {24, 32, 104, NO, 360, NO, 116}, {104, 112, 40, 120,  NO,  NO}, 24, {2, 48, 72}},
    { 9, 16, 176, {NO, 24, 256}, {24, 32, 104, NO, 360, NO, 116}, {104, 112, 40, 120,  NO,  NO}, 24, {2, 48, 72}},
    {10, 16, 176, {NO, 24, 256}, {24, 32,  96, NO, 352, NO, 108}, {104, 112, 40, 120,  NO,  NO}, 24, {2, 48, 72}},
    {11, 16, 184, {56,  8, 240}, {48, 32,  56, 69,  72, NO,  NO}, {112, 120, 72, 136,  NO,  NO}, 24, {2, 48, 72}},
    {12, 16, 192, {56,  0, 224}, { 8,  0,  56, 70,  72, NO,  NO}, {112, 120, 68, 136,  92,  NO}, 24, {2, 40, 56}},
    {13, 16, 200, {NO, 72, 224}, { 8,  0,  56, 70,  72, NO,  NO}, {112, 120, 68, 136,  92,  NO}, 24, {2, 40, 56}},
    {13, 32, 216, {NO, 72, 224}, { 8,  0,  56, 70,  72, NO,  NO}, {128, 136, 84, 152, 108,  NO}, 40, {2, 56, 72}},
    {14, 16, 208, {NO, 72, 224}, { 8,  0,  56, 74,  80, NO,  NO}, {112, 120, 68, 136,  92,  NO}, 32, {2, 40, 56}},
    {14, 32, 232, {NO, 72, 224}, { 8,  0,  56, 78,  80, 72,  NO}, {128, 136, 84, 152, 108, 224}, 48, {8, 56, 72}},
    {15, 16, 208, {NO, 72, 248}, { 8,  0,  56, 74,  80, NO,  NO}, {112, 120, 68, 136,  92,  NO}, 32, {2, 40, 56}},
};
#undef NO
/* clang-format on */

/* From the end of an object's header. */
enum {
    SP_PYTHON_LENGTH = 0, /* of a tuple, a string or bytes */
    SP_PYTHON_TYPE_NAME = 8,
    SP_PYTHON_TYPE_SIZE = 16,
    SP_PYTHON_TEXT_STATE = 16,
    SP_PYTHON_BYTES = 16, /* a bytes object's contents */
};

#endif
