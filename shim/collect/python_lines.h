/* Decodes CPython's line tables. Its own decoder may take a lock that needs the GIL's protocol. */
#ifndef SP_COLLECT_PYTHON_LINES_H
#define SP_COLLECT_PYTHON_LINES_H

#include <stddef.h>
#include <stdint.h>

struct sp_line_table {
    const uint8_t *bytes;
    size_t length;
    int32_t first_line;
    unsigned minor; /* the version, which decides the format */
};

/* The line of the instruction that is `offset` bytes in, or 0. Programs may forge the table. */
uint32_t sp_line_at(struct sp_line_table table, int64_t offset);

#endif
