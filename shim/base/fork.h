/*
 * Use this, never pthread_atfork(). exit() removes that function's handlers, and glibc 2.36 aborts
 * a fork on another thread whose prepare handler returns to a list that has shrunk below it. So we
 * add no prepare handler (hooks/fork.c does that work), and nothing of ours ever leaves the list.
 */
#ifndef SP_BASE_FORK_H
#define SP_BASE_FORK_H

#include <stdbool.h>

/* Runs `handler` in every child from now on. False if memory has run out. */
bool sp_fork_in_child(void (*handler)(void));

#endif
