/* The strict CUPTI's internals.
 *
 * Locks are taken in this order: lifecycle, delivery, the driver's, `tracer.lock`. */
#ifndef SIM_TRACER_H
#define SIM_TRACER_H

#pragma GCC visibility push(default)
#include <cupti.h>
#pragma GCC visibility pop

#include "common/controls.h"
#include "common/link.h"
#include "common/support.h"

#include <pthread.h>
#include <stdatomic.h>

#define TRY(expression)                     \
    do {                                    \
        CUptiResult result_ = (expression); \
        if (result_ != CUPTI_SUCCESS)       \
            return result_;                 \
    } while (0)

#define STORE(out, value) \
    ((out) ? (*(out) = (value), CUPTI_SUCCESS) : CUPTI_ERROR_INVALID_PARAMETER)

/* What cuptiGetVersion says in each release that changed behaviour. */
enum {
    CUPTI_12_3 = 21,
    CUPTI_12_6 = 24,
    CUPTI_12_8 = 26,
    CUPTI_12_9 = 27,
    CUPTI_13_0 = 130000,
    CUPTI_13_0_UPDATE_1 = 130001,
    CUPTI_13_1 = 130100,
    CUPTI_13_1_UPDATE_1 = 130101
};

#define KIND_BIT(kind) (UINT64_C(1) << CUPTI_ACTIVITY_KIND_##kind)
#define API_KINDS (KIND_BIT(DRIVER) | KIND_BIT(RUNTIME))
#define MAX_CBID 1024
#define ATTRIBUTE_COUNT (CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE_DEVICE_GRAPHS + 1)

/* Everything that cuptiFinalize forgets. */
struct settings {
    CUpti_BuffersCallbackRequestFunc request;
    CUpti_BuffersCallbackCompleteFunc complete;
    size_t attributes[ATTRIBUTE_COUNT];
    CUpti_ActivityThreadIdType thread_id_type;
    signed char api_overrides[2][MAX_CBID]; /* driver, runtime: 1 on, -1 off, 0 as the kind */
    bool any_api_override;
    uint32_t last_correlation;
    uint64_t dropped;
};

struct tracer {
    pthread_mutex_t lock; /* CUPTI's internal lock: buffers are requested under it */
    const struct sim_link *driver;
    atomic_uint session; /* 0 while detached */
    _Atomic uint64_t kinds;
    atomic_bool finalising;
    struct settings settings;
};
extern struct tracer tracer;

/* Which of the client's callbacks the calling thread is in. */
enum site {
    SITE_ORDINARY = 1 << 0,
    SITE_API_ENTER = 1 << 1,
    SITE_API_EXIT = 1 << 2,
    SITE_STATE = 1 << 3,
    SITE_BUFFER_COMPLETE = 1 << 4,
    SITE_BUFFER_REQUEST = 1 << 5
};
#define OUTSIDE_CALLBACKS_OR_IN_API (SITE_ORDINARY | SITE_API_ENTER | SITE_API_EXIT)
extern _Thread_local enum site current_site;

/* edition.c */
uint32_t version(void);

/* rules.c: what every public call goes through */
_Noreturn void forbid(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *site_name(void);
void watch_for_forks(void);
bool is_forked_child(void);
CUptiResult admit_quietly(const char *function);
/* Logs the call, checks its site and injects faults. */
CUptiResult admit(const char *function, const char *detail, unsigned sites);
/* The same, then attaches. */
CUptiResult admit_attached(const char *function, const char *detail, unsigned sites);
/* The same, for a call that changes what is traced. */
CUptiResult admit_change(const char *function, const char *detail);
void require_safe_moment(const char *function);
const char *kind_name(CUpti_ActivityKind kind);

/* lifecycle.c */
CUptiResult attach(const char *function);
bool is_cleaned_up(void);
void fail_fatally(void);

/* own_calls.c */
void *open_driver(void);
void own_calls_at_attach(void);
void own_calls_maintain(void);

/* clock.c */
void clock_reset(void);
void clock_register(CUpti_TimestampCallbackFunc read);
bool clock_is_custom(void);
uint64_t clock_now(void);
struct clock_line {
    uint64_t sim_origin, origin;
    long double rate;
};
struct clock_line clock_calibrate(void);
uint64_t clock_convert(const struct clock_line *line, uint64_t sim_time);

/* buffers.c */
void buffers_append(const void *record, uint64_t finished_at); /* under tracer.lock */
void buffers_flush(bool forced);
bool buffers_outstanding(void);
CUptiResult buffers_start_worker(void);
void buffers_stop(void); /* whatever was not delivered is lost */

/* records.c: the first five run under tracer.lock */
void record_work(const struct sim_work *work, uint32_t correlation, uint32_t runtime_correlation);
void record_call(const struct sim_call *call, uint64_t end);
void record_sync(const struct sim_call *call, uint64_t end);
void record_allocation(const struct sim_allocation *allocation, uint32_t correlation,
                       uint64_t time);
void records_poison_names(void);
bool records_fatal_error_due(void);
size_t record_size(CUpti_ActivityKind kind); /* 0 if unknown */
/* Makes a buffer fit to hand over, and afterwards ends the life of what it pointed to. */
struct loan *records_prepare(uint8_t *data, size_t size, uint64_t now);
void records_expire(struct loan *loan);
uint64_t random_below(uint64_t limit); /* under the delivery lock */

/* external.c */
void record_external_ids(uint32_t correlation); /* under tracer.lock */

/* tracing.c */
extern const struct sim_tool tool;

/* subscriber.c */
CUptiResult subscribe(const char *function, CUpti_SubscriberHandle *handle,
                      CUpti_CallbackFunc callback, void *argument, const char *name);
const char *subscriber_name(void);
unsigned subscription(void); /* 0 if there is none; never repeats */
void notify_subscriber(struct sim_call *call, CUpti_ApiCallbackSite site);
void announce_fatal_error(void);
void forget_subscriber(void);

#endif
