#include "base/fork.h"

#include <stddef.h>

/* What pthread_atfork() calls, with the object whose finalisation is to remove the handlers. */
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                      void *owner);

bool sp_fork_in_child(void (*handler)(void))
{
    /* The library is never unmapped, so the handler needs no owner. */
    return __register_atfork(NULL, NULL, handler, NULL) == 0;
}
