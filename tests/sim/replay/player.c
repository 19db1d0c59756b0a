/* Plays each call on its own thread, in the stream's order: the threads pass one baton. */
#include "replay/replay.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

struct player {
    pthread_t thread;
    sem_t baton;
};

static const struct script *script;
static double speed;
static struct player *players;
static uint64_t started_at;
static size_t next_call; /* belongs to the holder of the baton */

static void wait_until_due(const struct call *call)
{
    uint64_t first = script->calls[0].time;
    if (speed > 0 && call->time > first)
        sim_sleep_until(started_at + (uint64_t)((double)(call->time - first) / speed));
}

static void take_baton(struct player *player)
{
    while (sem_wait(&player->baton) != 0 && errno == EINTR)
        continue;
}

static void *play_thread(void *argument)
{
    struct player *player = argument;
    size_t thread = (size_t)(player - players);
    take_baton(player);
    if (thread > 0)
        set_up_thread();
    while (next_call < script->call_count) {
        const struct call *call = &script->calls[next_call];
        if (call->thread == thread) {
            wait_until_due(call);
            play_call(call, speed);
            next_call++;
        } else {
            sem_post(&players[call->thread].baton);
            take_baton(player);
        }
    }
    sem_post(&players[(thread + 1) % script->thread_count].baton); /* each ends the next */
    return NULL;
}

void play_script(const struct script *whole_script, double wanted_speed)
{
    script = whole_script;
    speed = wanted_speed;
    players = sim_alloc(script->thread_count * sizeof *players);
    for (size_t i = 0; i < script->thread_count; i++)
        sem_init(&players[i].baton, 0, i == 0);
    for (size_t i = 1; i < script->thread_count; i++)
        if (pthread_create(&players[i].thread, NULL, play_thread, &players[i]) != 0)
            fail(0, "cannot start %zu threads", script->thread_count);
    started_at = sim_now();
    play_thread(&players[0]);
    for (size_t i = 1; i < script->thread_count; i++)
        pthread_join(players[i].thread, NULL);
    free(players);
}
