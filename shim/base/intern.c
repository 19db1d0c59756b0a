#include "base/intern.h"

#include "base/map.h"
#include "base/mishap.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define POOL_CAP_BYTES ((size_t)64 << 20)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sp_map pool = {.value_size = sizeof(char *)};
static size_t pool_bytes;

static const char *find_or_add(const char *text, uint64_t key)
{
    /* Strings whose hashes collide take the following keys. */
    for (char **known; (known = sp_map_get(&pool, key)); key++) {
        if (strcmp(*known, text) == 0)
            return *known;
    }
    if (pool_bytes >= POOL_CAP_BYTES)
        return NULL;
    char *copy = sp_allocated(strdup(text));
    char **slot = copy ? sp_map_put(&pool, key) : NULL;
    if (!slot) {
        free(copy);
        return NULL;
    }
    pool_bytes += strlen(copy) + 64; /* with its slot and the allocator's header */
    *slot = copy;
    return copy;
}

const char *sp_intern(const char *text)
{
    uint64_t key = sp_hash_text(text) >> 1;
    pthread_mutex_lock(&lock);
    const char *copy = find_or_add(text, key);
    pthread_mutex_unlock(&lock);
    return copy ? copy : "(name not kept)";
}

void sp_intern_after_fork(void)
{
    /* It may be half changed. The copies stay valid, and new ones are made as needed. */
    if (pthread_mutex_trylock(&lock) == 0) {
        pthread_mutex_unlock(&lock);
        return;
    }
    pool = SP_MAP_OF(char *);
    pthread_mutex_init(&lock, NULL);
}
