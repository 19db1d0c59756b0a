/* Linked into a copy of the library, around one function of the hooks and one of the writer. */
#include "trace/inbox.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct sp_batch __real_sp_inbox_take(void);
void __real_sp_inbox_add(const struct sp_event *events, size_t count);

static volatile int unguarded;

static bool is_planted(const char *bug)
{
    const char *chosen = getenv("PLANTED_BUG");
    return chosen && strcmp(chosen, bug) == 0;
}

void __wrap_sp_inbox_add(const struct sp_event *events, size_t count)
{
    static volatile int largest = INT_MAX;
    if (is_planted("overrun"))
        unguarded = events[count].kind;
    if (is_planted("overflow"))
        unguarded = largest + 1;
    __real_sp_inbox_add(events, count);
    if (is_planted("race"))
        unguarded = 1;
}

struct sp_batch __wrap_sp_inbox_take(void)
{
    if (is_planted("race"))
        unguarded = 0;
    return __real_sp_inbox_take();
}
