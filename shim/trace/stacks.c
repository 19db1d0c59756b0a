#include "trace/stacks.h"

#include "base/map.h"
#include "base/mishap.h"
#include "base/names.h"
#include "base/python_path.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define BLOCK 2048
#define BUCKETS 32768
#define MOST_NAME_BYTES ((size_t)8 << 20)
#define BYTES_BESIDE_A_NAME 64

struct node {
    struct sp_stack stack;
    uint32_t next; /* in its bucket */
};

static const struct node not_kept = {
    .stack = {.function = "<stack not kept>", .file = "", .shown = SP_STACK_NOT_KEPT}};

/* A node is written under the lock, and published by its bucket. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct node *blocks[SP_MOST_STACKS / BLOCK];
static _Atomic uint32_t buckets[BUCKETS];
static uint32_t count = SP_STACK_NOT_KEPT + 1;
static struct sp_names names;

const char *sp_stack_name(const char *text)
{
    pthread_mutex_lock(&lock);
    bool has_room = names.bytes + names.texts.count * BYTES_BESIDE_A_NAME < MOST_NAME_BYTES;
    sp_name name = has_room ? sp_names_add(&names, text) : 0;
    const char *copy = name != 0 || !*text ? sp_names_text(&names, name) : NULL;
    pthread_mutex_unlock(&lock);
    return copy;
}

static const struct node *node_at(uint32_t stack)
{
    return stack == SP_STACK_NOT_KEPT ? &not_kept : &blocks[stack / BLOCK][stack % BLOCK];
}

const struct sp_stack *sp_stack_at(uint32_t stack)
{
    return &node_at(stack)->stack;
}

static uint32_t find(uint32_t first, const struct sp_stack *wanted)
{
    for (uint32_t number = first; number != 0; number = node_at(number)->next) {
        const struct sp_stack *known = sp_stack_at(number);
        if (known->caller == wanted->caller && known->line == wanted->line &&
            known->function == wanted->function && known->file == wanted->file)
            return number;
    }
    return 0;
}

static uint32_t append(_Atomic uint32_t *bucket, struct sp_stack stack)
{
    uint32_t number = count;
    if (number == SP_MOST_STACKS)
        return SP_STACK_NOT_KEPT;
    struct node **block = &blocks[number / BLOCK];
    if (!*block)
        *block = sp_allocated(malloc(BLOCK * sizeof **block));
    if (!*block)
        return SP_STACK_NOT_KEPT;

    stack.shown = number;
    stack.owner = sp_python_owner(stack.file);
    const struct sp_stack *caller = stack.caller ? sp_stack_at(stack.caller) : NULL;
    if (caller && caller->owner > stack.owner) {
        stack.shown = caller->shown;
        stack.owner = caller->owner;
    }
    (*block)[number % BLOCK] = (struct node){stack, *bucket};
    *bucket = number;
    count = number + 1;
    return number;
}

uint32_t sp_stack_add(uint32_t caller, const char *function, const char *file, uint32_t line)
{
    if (caller == SP_STACK_NOT_KEPT || !function || !file)
        return SP_STACK_NOT_KEPT;
    struct sp_stack wanted = {.function = function, .file = file, .caller = caller, .line = line};
    uint64_t key = (uintptr_t)function + 31 * (uintptr_t)file + ((uint64_t)line << 20) + caller;
    _Atomic uint32_t *bucket = &buckets[sp_hash_number(key) % BUCKETS];
    uint32_t number = find(*bucket, &wanted);
    if (number != 0)
        return number;

    pthread_mutex_lock(&lock);
    number = find(*bucket, &wanted);
    if (number == 0)
        number = append(bucket, wanted);
    pthread_mutex_unlock(&lock);
    return number;
}
