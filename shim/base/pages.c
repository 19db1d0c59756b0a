#include "base/pages.h"

#include "base/compiler.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Less is not worth a system call. */
#define LARGE_BYTES ((size_t)32 << 10)
#define MOVE_BYTES ((size_t)1 << 20)

void sp_pages_discard(void *start, size_t bytes)
{
    if (bytes < LARGE_BYTES)
        return;
    int saved_errno = errno;
    size_t page = (size_t)getpagesize();
    size_t skipped = -(uintptr_t)start % page;
    if (bytes >= skipped + page)
        madvise((char *)start + skipped, (bytes - skipped) / page * page, MADV_DONTNEED);
    errno = saved_errno;
}

void sp_pages_free(void *block, size_t bytes)
{
    sp_pages_discard(block, bytes);
    free(block);
}

void *sp_pages_grow(void *block, size_t bytes, size_t new_bytes)
{
    if (bytes < LARGE_BYTES)
        return realloc(block, new_bytes);
    char *grown = malloc(new_bytes);
    if (!grown)
        return NULL;
    /* Piece by piece, so that the two copies are never resident together. */
    for (size_t done = 0; done < bytes; done += MOVE_BYTES) {
        size_t piece = SP_MIN(bytes - done, MOVE_BYTES);
        memcpy(grown + done, (char *)block + done, piece);
        sp_pages_discard((char *)block + done, piece);
    }
    free(block);
    return grown;
}
