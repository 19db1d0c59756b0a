/*
 * Reads this process's memory where another thread may free it at any moment. The kernel makes the
 * copy, so memory that has gone reads as zeros instead of faulting.
 */
#ifndef SP_BASE_PEEK_H
#define SP_BASE_PEEK_H

#include "base/compiler.h"

#include <stddef.h>
#include <string.h>
#include <sys/types.h>

/* A block never straddles two pages, so it is there whole or not at all. */
#define SP_PEEK_BLOCK_BYTES 1024
#define SP_PEEK_BLOCKS 32

/* Keeps the blocks that it has copied, since each costs a system call. Starts as all zeros. */
struct sp_peeker {
    pid_t process; /* the caller's own; with 0, memory is read directly */
    const char *addresses[SP_PEEK_BLOCKS];
    char blocks[SP_PEEK_BLOCKS][SP_PEEK_BLOCK_BYTES];
};

/* Forgets the copies, so that the next reads see memory as it is now. */
void sp_peek_afresh(struct sp_peeker *peeker);
void sp_peek_guarded(struct sp_peeker *peeker, void *to, const void *from, size_t bytes);

SP_INLINE void sp_peek(struct sp_peeker *peeker, void *to, const void *from, size_t bytes)
{
    if (peeker->process)
        sp_peek_guarded(peeker, to, from, bytes);
    else
        memcpy(to, from, bytes);
}

#endif
