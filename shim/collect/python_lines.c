#include "collect/python_lines.h"

#include <stdbool.h>

#define NO_LINE 0

static int signed_byte(uint8_t byte)
{
    return byte < 128 ? byte : byte - 256;
}

/* Until 3.9: pairs of a step in bytes and a step in lines, which holds from there on. */
static int64_t by_steps(struct sp_line_table table, int64_t offset)
{
    int64_t line = table.first_line;
    for (size_t i = 0; i + 1 < table.length; i += 2) {
        offset -= table.bytes[i];
        if (offset < 0)
            break;
        line += signed_byte(table.bytes[i + 1]);
    }
    return line;
}

/* 3.10: pairs of a range's length in bytes and its step in lines. */
static int64_t by_ranges(struct sp_line_table table, int64_t offset)
{
    int64_t line = table.first_line;
    for (size_t i = 0; i + 1 < table.length; i += 2) {
        int step = signed_byte(table.bytes[i + 1]);
        bool has_line = step != -128;
        line += has_line ? step : 0;
        offset -= table.bytes[i];
        if (offset < 0)
            return has_line ? line : NO_LINE;
    }
    return NO_LINE;
}

/* Six bits a byte, lowest first, with the sign in the lowest bit. */
static int64_t signed_number(struct sp_line_table table, size_t at)
{
    uint64_t number = 0;
    for (unsigned shift = 0; at < table.length && shift < 36; shift += 6, at++) {
        number |= (uint64_t)(table.bytes[at] & 63) << shift;
        if (!(table.bytes[at] & 64))
            break;
    }
    return number & 1 ? -(int64_t)(number >> 1) : (int64_t)(number >> 1);
}

/* From 3.11: only an entry's first byte has the top bit, above its form and its length less 1. */
static int64_t by_locations(struct sp_line_table table, int64_t offset)
{
    enum {
        SAME_LINE = 10, /* the next two forms are one and two lines on */
        NO_COLUMNS = 13,
        LONG = 14,
        NO_LOCATION = 15,
    };
    int64_t line = table.first_line;
    for (size_t i = 0; i < table.length; i++) {
        if (!(table.bytes[i] & 128))
            continue;
        int form = table.bytes[i] >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG)
            line += signed_number(table, i + 1);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        offset -= (int64_t)2 * ((table.bytes[i] & 7) + 1);
        if (offset < 0)
            return form == NO_LOCATION ? NO_LINE : line;
    }
    return NO_LINE;
}

uint32_t sp_line_at(struct sp_line_table table, int64_t offset)
{
    int64_t line = offset < 0          ? table.first_line
                   : table.minor < 10  ? by_steps(table, offset)
                   : table.minor == 10 ? by_ranges(table, offset)
                                       : by_locations(table, offset);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : NO_LINE;
}
