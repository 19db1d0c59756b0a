/* What the dynamic loader knows, seen past our own dlsym hook. */
#ifndef SP_BASE_LOADER_H
#define SP_BASE_LOADER_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

typedef void *(*sp_dlsym_function)(void *handle, const char *name);

/* The dlsym that the host would have had without us. NULL until sp_loader_dlsym() first runs. */
extern SP_HIDDEN _Atomic sp_dlsym_function sp_next_dlsym;
sp_dlsym_function sp_loader_dlsym(void);

/* A lookup of our own: RTLD_NEXT means "after this library", and failure leaves no dlerror(). */
void *sp_loader_symbol(void *handle, const char *name);

/* A handle that keeps an already mapped library loaded, or NULL. With no name, the program's. */
void *sp_loader_mapped(const char *name);

/*
 * The path of the object that holds `address`: "" for the program, NULL for none. Two addresses in
 * one object give the same pointer.
 */
const char *sp_loader_path_of(const void *address);

struct sp_segment {
    uintptr_t start, end;
};

/* The part of an object that was mapped in one piece with `address`. Empty if there is none. */
struct sp_segment sp_loader_segment_of(const void *address);

/* Calls `visit` with the path of each mapped library until it returns true. It must not dlopen. */
void sp_loader_each(bool (*visit)(const char *path, void *context), void *context);

/* Whether the file name in `path`, which may be NULL, starts with `prefix`. */
bool sp_loader_is_named(const char *path, const char *prefix);

/*
 * A child that is forked while another thread loads or lists libraries inherits the loader half-way
 * and locked, and its own dlopen hangs or aborts. So a fork and our use of it take turns.
 * This prepares for that, once. False if memory has run out.
 */
bool sp_loader_exclude_forks(void);
/* Around a fork. Parent and child both end it. */
void sp_loader_begin_fork(void);
void sp_loader_end_fork(void);
/* dlopen, never beside a fork. It leaves dlerror() to the caller. */
void *sp_loader_open(const char *path, int flags);

#endif
