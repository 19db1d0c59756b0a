/* One lasting copy of each distinct string, so that equal names have equal addresses. */
#ifndef SP_BASE_INTERN_H
#define SP_BASE_INTERN_H

/*
 * Thread-safe. Copies are never freed, so this is for names that a program has a fixed number of.
 * Never NULL: with no memory, or with the pool at its cap, the result is a placeholder.
 */
const char *sp_intern(const char *text);

/*
 * In a forked child. The pool is not held across the fork: a signal handler that forks may have
 * interrupted the very thread that holds it.
 */
void sp_intern_after_fork(void);

#endif
