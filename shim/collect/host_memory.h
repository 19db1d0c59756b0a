/*
 * Reads this process's memory through the kernel, at addresses that may be stale or garbage. Only
 * pages that are mapped in already are read, so no read faults, waits for a file or moves a page
 * off a device.
 */
#ifndef SP_COLLECT_HOST_MEMORY_H
#define SP_COLLECT_HOST_MEMORY_H

#include "base/loader.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* No page is smaller. */
#define SP_HOST_BLOCK 4096
#define SP_HOST_BLOCKS 16

/* Open for moments only: the host may close any descriptor, and a child must not read its parent.
 */
struct sp_host_memory {
    struct sp_segment trusted;
    struct sp_host_file {
        int descriptor;
        dev_t device;
        ino_t inode;
    } contents, pages;
    size_t page_size;
    uintptr_t present[64]; /* pages' numbers */

    /* A system call costs more than copying a block, and related objects lie close together. */
    uintptr_t kept[SP_HOST_BLOCKS]; /* blocks' addresses */
    uint8_t blocks[SP_HOST_BLOCKS][SP_HOST_BLOCK];
};

/*
 * Pages in `trusted` are read even if they must be paged in. False without /proc, or if the process
 * may not be dumped. There is then nothing to close.
 */
bool sp_host_memory_open(struct sp_host_memory *memory, struct sp_segment trusted);
/* Whether all `count` bytes were read. Another thread may have been changing them. */
bool sp_host_memory_read(struct sp_host_memory *memory, uintptr_t address, void *out, size_t count);
/* A read may give what an earlier one saw, but not from before this call. */
void sp_host_memory_forget(struct sp_host_memory *memory);
void sp_host_memory_close(struct sp_host_memory *memory);

#endif
