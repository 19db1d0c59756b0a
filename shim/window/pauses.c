#include "window/pauses.h"

#include "base/compiler.h"
#include "base/vec.h"

#include <string.h>

#define MOST_PAUSES 400000

enum family {
    NEITHER,
    SYNC,
    MEMORY
};

struct pause {
    uint64_t start, end;
    uint32_t stack;
    enum family family;
};

struct thread {
    SP_VEC(struct pause) pauses; /* in order */
};

static void forget_older_half(struct sp_pauses *pauses, uint64_t now)
{
    for (uint64_t age = now / 2; pauses->count > MOST_PAUSES / 2; age /= 2)
        sp_pauses_forget(pauses, age > 0 ? now - age : UINT64_MAX);
}

void sp_pauses_add(struct sp_pauses *pauses, const struct sp_event *call)
{
    if (call->stack == 0 || sp_op_is_work(call->op))
        return;
    if (pauses->count >= MOST_PAUSES)
        forget_older_half(pauses, call->end);
    pauses->threads.value_size = sizeof(struct thread);
    struct thread *thread = sp_map_put(&pauses->threads, call->thread);
    struct pause pause = {call->start, call->end, call->stack,
                          sp_op_is_sync(call->op) ? SYNC : MEMORY};
    if (thread && SP_VEC_PUSH(&thread->pauses, pause))
        pauses->count++;
}

static size_t ended_by(const struct thread *thread, uint64_t ns)
{
    size_t ended = 0;
    for (size_t left = thread->pauses.count; left > 0;) {
        size_t half = left / 2;
        bool is_over = thread->pauses.items[ended + half].end <= ns;
        ended += is_over ? half + 1 : 0;
        left = is_over ? left - half - 1 : half;
    }
    return ended;
}

static enum family family_of(const char *name)
{
    static const char *const memory_words[] = {"lloc",           "Free",      "HostRegister",
                                               "HostUnregister", "MemCreate", "MemRelease",
                                               "MemMap",         "MemUnmap",  "MemSetAccess"};
    if (strstr(name, "Synchronize"))
        return SYNC;
    for (size_t i = 0; i < SP_COUNT(memory_words); i++) {
        if (strstr(name, memory_words[i]))
            return MEMORY;
    }
    return NEITHER;
}

uint32_t sp_pauses_stack(const struct sp_pauses *pauses, const struct sp_event *record,
                         int64_t slack)
{
    const struct thread *thread = sp_map_get(&pauses->threads, record->thread);
    if (!thread)
        return 0;
    size_t after = ended_by(thread, record->start + (record->end - record->start) / 2);
    uint32_t stack = 0;
    int64_t most_overlap = -slack;
    for (size_t i = after - SP_MIN(after, 1); i <= after && i < thread->pauses.count; i++) {
        const struct pause *pause = &thread->pauses.items[i];
        int64_t overlap =
            (int64_t)(SP_MIN(pause->end, record->end) - SP_MAX(pause->start, record->start));
        if (overlap > most_overlap && pause->family == family_of(record->name)) {
            most_overlap = overlap;
            stack = pause->stack;
        }
    }
    return stack;
}

struct forgetting {
    struct sp_pauses *pauses;
    uint64_t ns;
};

static bool has_later_pauses(uint64_t id, void *value, void *context)
{
    (void)id;
    struct thread *thread = value;
    const struct forgetting *forgetting = context;
    size_t ended = ended_by(thread, forgetting->ns);
    forgetting->pauses->count -= ended;
    if (ended == thread->pauses.count)
        SP_VEC_FREE(&thread->pauses);
    else
        SP_VEC_REMOVE(&thread->pauses, 0, ended);
    return thread->pauses.count > 0;
}

void sp_pauses_forget(struct sp_pauses *pauses, uint64_t ns)
{
    sp_map_filter(&pauses->threads, has_later_pauses, &(struct forgetting){pauses, ns});
}
