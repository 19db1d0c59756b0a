/*
 * Gives the memory of large blocks back to the system. An allocator would keep it for reuse, and
 * the job would carry a window's peak to its end.
 */
#ifndef SP_BASE_PAGES_H
#define SP_BASE_PAGES_H

#include <stddef.h>

/* The whole pages among these bytes lose their contents and stay usable. Keeps errno. */
void sp_pages_discard(void *start, size_t bytes);

/* free() and realloc(), for a block of that size. */
void sp_pages_free(void *block, size_t bytes);
void *sp_pages_grow(void *block, size_t bytes, size_t new_bytes);

#endif
