#include "collect/sampler.h"

#include "base/clock.h"
#include "base/fork.h"
#include "base/log.h"
#include "base/mishap.h"
#include "base/thread.h"
#include "trace/file.h"

#include <errno.h>
#include <pthread.h>

#define PERIOD (20 * SP_MS)
/* NVML shares locks with CUDA in the kernel's driver, so a slow round earns a longer rest. */
#define REST_FACTOR 9
#define LONGEST_REST (250 * SP_MS)
/* Counted from the start of a visit to NVML, so that one that hangs is waited for only once. */
#define FORK_PATIENCE SP_SECOND
#define EXIT_PATIENCE (250 * SP_MS)
/* Five minutes of one GPU. A window takes its share as its events are written. */
#define MOST_READINGS 16384

static struct sp_bell wake, changed;
static atomic_bool has_thread, is_on, is_over;
static _Atomic uint64_t rounds_asked, rounds_served;

/* A visit and a fork exclude each other: each raises its own flag, and then reads the other's. */
static _Atomic uint64_t visiting_since;
static _Atomic int forks;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sp_reading readings[MOST_READINGS];
static uint64_t reading_count;

/* The thread's own. */
static struct sp_nvml_gpu gpus[SP_MOST_GPUS];
static uint64_t sought;

static void await_visit(uint64_t patience)
{
    for (;;) {
        uint32_t ticket = sp_bell_ticket(&changed);
        uint64_t since = visiting_since;
        if (since == 0 || !sp_bell_wait(&changed, ticket, since + patience))
            return;
    }
}

static void end_visit(void)
{
    visiting_since = 0;
    sp_bell_ring(&changed);
}

/* False if NVML is to be left alone for good. */
static bool begin_visit(void)
{
    for (;;) {
        visiting_since = sp_now();
        if (forks == 0 && !is_over)
            return true;
        end_visit();
        if (is_over)
            return false;
        sp_sleep(SP_MS);
    }
}

void sp_sampler_begin_fork(void)
{
    int saved_errno = errno;
    forks++;
    /* NVML itself may run a helper, from inside the visit. */
    if (!sp_thread_is_ours)
        await_visit(FORK_PATIENCE);
    errno = saved_errno;
}

void sp_sampler_end_fork(void)
{
    forks--;
}

static void after_fork_in_child(void)
{
    visiting_since = 0;
}

static bool succeeded(const char *what, const char *failure)
{
    if (failure)
        sp_log(SP_LOG_DEBUG, "no GPU counters: %s: %s", what, failure);
    return !failure;
}

static bool prepare(void)
{
    if (!sp_fork_in_child(after_fork_in_child)) {
        sp_mishap_note_no_memory();
        return false;
    }
    if (!succeeded("NVML cannot be loaded", sp_nvml_load()) || !begin_visit())
        return false;
    const char *failure = sp_nvml_initialise();
    end_visit();
    return succeeded("NVML did not start", failure);
}

static void keep(const struct sp_reading *reading)
{
    pthread_mutex_lock(&lock);
    readings[reading_count++ % MOST_READINGS] = *reading;
    pthread_mutex_unlock(&lock);
}

static void read_gpu(unsigned ordinal)
{
    struct sp_nvml_gpu *gpu = &gpus[ordinal];
    uint64_t bit = UINT64_C(1) << ordinal;
    if (((sought & bit) && !gpu->handle) || !begin_visit())
        return;
    const char *failure = gpu->handle ? NULL : sp_nvml_find(gpu, sp_gpu_uuid(ordinal));
    sought |= bit;
    struct sp_reading reading = {.device = (uint16_t)ordinal};
    if (!failure)
        reading.values = sp_nvml_read(gpu);
    reading.ns = sp_now();
    end_visit();
    if (succeeded("NVML does not know a GPU", failure) && reading.values.known)
        keep(&reading);
}

/* Returns when the next is due. */
static uint64_t take_round(void)
{
    uint64_t asked = rounds_asked;
    uint64_t began = sp_now();
    for (uint64_t left = sp_gpus_used(); left; left &= left - 1)
        read_gpu((unsigned)__builtin_ctzll(left));
    rounds_served = asked;
    sp_bell_ring(&changed);
    uint64_t now = sp_now();
    uint64_t rest = SP_MIN((now - began) * REST_FACTOR, LONGEST_REST);
    return SP_MAX(began + PERIOD, now + rest);
}

static void sampler_main(void)
{
    if (!prepare())
        is_over = true;
    for (uint64_t due = 0;;) {
        uint32_t ticket = sp_bell_ticket(&wake);
        if (is_over)
            break;
        if (rounds_served != rounds_asked || (is_on && sp_now() >= due))
            due = take_round();
        else
            sp_bell_wait(&wake, ticket, is_on ? due : SP_NEVER);
    }
    sp_bell_ring(&changed);
}

static void ask_for_round(void)
{
    rounds_asked++;
    sp_bell_ring(&wake);
}

void sp_sampler_read_once(void)
{
    ask_for_round();
    int error = atomic_exchange(&has_thread, true)
                    ? 0
                    : sp_thread_start(SP_THREAD_PREFIX "nvml", sampler_main);
    if (error) {
        is_over = true;
        sp_log(SP_LOG_INFO, "no GPU counters: a thread would not start: %s", sp_error_text(error));
    }
}

void sp_sampler_switch(bool on)
{
    if (atomic_exchange(&is_on, on) != on && on)
        sp_sampler_read_once();
}

void sp_sampler_note_work(const void *context)
{
    if (sp_gpus_note(context))
        ask_for_round();
}

void sp_sampler_finish(void)
{
    is_over = true;
    sp_bell_ring(&wake);
    await_visit(EXIT_PATIENCE);
}

static uint64_t oldest_kept(void)
{
    return reading_count - SP_MIN(reading_count, MOST_READINGS);
}

uint64_t sp_sampler_first_since(uint64_t ns)
{
    pthread_mutex_lock(&lock);
    uint64_t number = reading_count;
    while (number > oldest_kept() && readings[(number - 1) % MOST_READINGS].ns >= ns)
        number--;
    pthread_mutex_unlock(&lock);
    return number;
}

bool sp_sampler_next(uint64_t *cursor, uint64_t until, struct sp_reading *reading)
{
    pthread_mutex_lock(&lock);
    uint64_t oldest = oldest_kept();
    uint64_t number = SP_MAX(*cursor, oldest);
    bool found = number < reading_count && readings[number % MOST_READINGS].ns <= until;
    if (found)
        *reading = readings[number++ % MOST_READINGS];
    pthread_mutex_unlock(&lock);
    *cursor = number;
    return found;
}

void sp_sampler_await(uint64_t deadline)
{
    for (uint64_t asked = rounds_asked;;) {
        uint32_t ticket = sp_bell_ticket(&changed);
        if (!has_thread || is_over || rounds_served >= asked ||
            !sp_bell_wait(&changed, ticket, deadline))
            return;
    }
}
