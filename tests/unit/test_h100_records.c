/* Real CUPTI buffers give the events that a separate reader printed on the machine itself. */
#include "base/clock.h"
#include "collect/cupti_clock.h"
#include "collect/cupti_records.h"
#include "h100_buffers.h"
#include "trace/inbox.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NOW_NS (500 * SP_MS)
#define MOST_RECORDS 64

struct expected {
    enum sp_event_kind kind;
    enum sp_op op;
    const char *name;
    uint32_t id;
    uint64_t start, end, bytes, address;
    uint32_t stream, graph;
    bool is_release, is_on_host, untimed;
};

#define EVENT(kind_, op_, name_, id_, start_, end_)                                               \
    .kind = SP_EVENT_##kind_, .op = SP_OP_##op_, .name = (name_), .id = (id_), .start = (start_), \
    .end = (end_)
#define CALL(...) EVENT(RUNTIME_API, __VA_ARGS__)
#define WORK(...) EVENT(GPU, __VA_ARGS__)
#define MEMORY(name, id, ns) EVENT(ALLOCATION, OTHER, name, id, ns, ns)
#define TINY "_Z4tinyv"
#define UPLOAD "Memcpy HtoD (Pageable -> Device)"

/* Ids 1 and 3 are cuKernelGetName, which is noise. Ids 9 and 10 moved no bytes. */
static const struct expected finished_events[] = {
    {WORK(KERNEL, TINY, 2, 362394593, 362395490), .stream = 7},
    {CALL(KERNEL, "cudaLaunchKernel", 2, 362343585, 362402299)},
    {WORK(KERNEL, TINY, 4, 362418273, 362419170), .stream = 7},
    {CALL(KERNEL, "cudaLaunchKernel", 4, 362409464, 362416480)},
    {WORK(KERNEL, TINY, 5, 362428322, 362429185), .stream = 7},
    {EVENT(DRIVER_API, KERNEL, "cuLaunchKernel", 5, 362420129, 362426368)},
    {WORK(KERNEL, TINY, 6, 362457953, 362458850), .stream = 13, .graph = 2},
    {WORK(MEMSET, "Memset (Unknown)", 6, 362466113, 362466945), .bytes = 999, .graph = 2},
    {WORK(COPY, "Memcpy HtoD (Pinned -> Device)", 6, 362476737, 362477473), .bytes = 777,
     .graph = 2},
    {WORK(KERNEL, "memcpy_post", 6, 362488929, 362489729), .stream = 13, .graph = 2},
    {WORK(KERNEL, TINY, 6, 362490017, 362491042), .stream = 13, .graph = 2},
    {CALL(GRAPH, "cudaGraphLaunch", 6, 362428870, 362488286)},
    {WORK(COPY, UPLOAD, 7, 362809696, 371965096), .bytes = 32 << 20},
    {CALL(COPY, "cudaMemcpyAsync", 7, 362490850, 371942593)},
    {WORK(COPY, UPLOAD, 8, 371973289, 371974024), .bytes = 100},
    {CALL(COPY, "cudaMemcpyAsync", 8, 371951658, 371959555)},
    {CALL(COPY, "cudaMemcpyAsync", 9, 371961350, 371961581)},
    {CALL(MEMSET, "cudaMemsetAsync", 10, 371963710, 371964453)},
    {WORK(COPY, "Memcpy DtoH (Device -> Pageable)", 11, 372023624, 372025320), .bytes = 4},
    {CALL(COPY, "cudaMemcpy", 11, 371966612, 372034056)},
    {WORK(COPY, "Memcpy HtoH (Pinned -> Pageable)", 12, 372037749, 372054033), .bytes = 4},
    {CALL(COPY, "cudaMemcpy", 12, 372035617, 372054658)},
    {WORK(MEMSET, "Memset (Device)", 13, 372070184, 372070888), .bytes = 64},
    {CALL(MEMSET, "cudaMemset", 13, 372056962, 372069605)},
    {WORK(COPY, UPLOAD, 14, 372092072, 372096008), .bytes = 51200},
    {CALL(COPY, "cudaMemcpy2D", 14, 372071368, 372090750)},
    {MEMORY("Device", 15, 372330481), .bytes = 3 << 20, .address = 0x7fd6c8a00000},
    {CALL(OTHER, "cudaMalloc", 15, 372092923, 372339915)},
    {MEMORY("Device", 16, 372353207), .bytes = 3 << 20, .address = 0x7fd6c8a00000,
     .is_release = true},
    {CALL(OTHER, "cudaFree", 16, 372343794, 372473713)},
    {MEMORY("Device", 17, 382925295), .bytes = 5 << 20, .address = 0x302000000},
    {CALL(OTHER, "cudaMallocAsync", 17, 372476478, 382944253)},
    {MEMORY("Device", 18, 382981927), .bytes = 5 << 20, .address = 0x302000000, .is_release = true},
    {CALL(OTHER, "cudaFreeAsync", 18, 382974826, 382987816)},
    {MEMORY("Pinned", 19, 383006635), .bytes = 4096, .address = 0x7fd6c3f00000, .is_on_host = true},
    {CALL(OTHER, "cudaHostAlloc", 19, 382990948, 383010532)},
    {MEMORY("Pinned", 20, 383027601), .bytes = 4096, .address = 0x7fd6c3f00000, .is_on_host = true,
     .is_release = true},
    {CALL(OTHER, "cudaFreeHost", 20, 383012695, 383033857)},
    {CALL(OTHER, "cudaDeviceSynchronize", 21, 383036337, 383164168)},
};

static const struct expected running_events[] = {
    {WORK(KERNEL, TINY, 23, 384485703, 384486567), .stream = 7},
    {CALL(KERNEL, "cudaLaunchKernel", 23, 384432880, 384490429)},
    {WORK(KERNEL, "_Z4spinx", 25, NOW_NS, NOW_NS), .stream = 7, .untimed = true},
    {CALL(KERNEL, "cudaLaunchKernel", 25, 384493590, 384503283)},
    {WORK(KERNEL, TINY, 27, NOW_NS, NOW_NS), .stream = 7, .untimed = true},
    {CALL(KERNEL, "cudaLaunchKernel", 27, 384505542, 384512212)},
};

static size_t offsets[MOST_RECORDS + 1], next_record;

/* Time stands still, and counts from the start of the traced program. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    uint64_t ns = NOW_NS + (clock == CLOCK_REALTIME ? PROGRAM_START_NS : 0);
    *time = (struct timespec){(time_t)(ns / SP_SECOND), (long)(ns % SP_SECOND)};
    return 0;
}

static CUptiResult read_stamp(uint64_t *stamp)
{
    *stamp = PROGRAM_START_NS + NOW_NS;
    return CUPTI_SUCCESS;
}

static CUptiResult name_call(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
    for (size_t i = 0; i < SP_COUNT(kept_names); i++) {
        if (kept_names[i].domain == domain && kept_names[i].id == id) {
            *name = kept_names[i].name;
            return CUPTI_SUCCESS;
        }
    }
    return CUPTI_ERROR_INVALID_PARAMETER;
}

static CUptiResult step_to_record(uint8_t *buffer, size_t size, CUpti_Activity **record)
{
    if (offsets[next_record] == size)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)(buffer + offsets[next_record++]);
    return CUPTI_SUCCESS;
}

static void restore(uint8_t *record, const struct kept_record *kept)
{
    for (const char *hex = kept->hex; *hex; hex += 2)
        record[(hex - kept->hex) / 2] = (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
    if (kept->kernel)
        ((CUpti_ActivityKernel9 *)record)->name = kept->kernel;
}

static void deliver(const struct kept_record *records, size_t count)
{
    sp_cupti.GetTimestamp = read_stamp;
    sp_cupti.GetCallbackName = name_call;
    sp_cupti.ActivityGetNextRecord = step_to_record;
    ck_assert_ptr_null(sp_cupti_clock_calibrate());
    sp_cupti_records_prepare();

    ck_assert_uint_le(count, MOST_RECORDS);
    for (size_t i = 0; i < count; i++)
        offsets[i + 1] = offsets[i] + strlen(records[i].hex) / 2;
    uint8_t *buffer = malloc(offsets[count]); /* aligned, and exact so that ASan sees its end */
    ck_assert_ptr_nonnull(buffer);
    for (size_t i = 0; i < count; i++)
        restore(buffer + offsets[i], &records[i]);
    next_record = 0;
    sp_cupti_records_read(buffer, offsets[count]);
    free(buffer);
}

static void check_work(const struct sp_event *event, const struct expected *expected)
{
    ck_assert_uint_eq(event->gpu.graph, expected->graph);
    if (event->op == SP_OP_KERNEL)
        ck_assert_uint_eq(event->gpu.stream, expected->stream);
    else
        ck_assert_uint_eq(event->gpu.memory.bytes, expected->bytes);
}

static void check_allocation(const struct sp_event *event, const struct expected *expected)
{
    ck_assert_uint_eq(event->allocation.bytes, expected->bytes);
    ck_assert_uint_eq(event->allocation.address, expected->address);
    ck_assert_uint_eq(event->allocation.device, 0);
    ck_assert_int_eq(event->allocation.is_release, expected->is_release);
    ck_assert_int_eq(event->allocation.is_on_host, expected->is_on_host);
}

static void check_event(const struct sp_event *event, const struct expected *expected)
{
    ck_assert_str_eq(event->name, expected->name);
    ck_assert_uint_eq(event->correlation, expected->id);
    ck_assert_int_eq(event->kind, expected->kind);
    ck_assert_int_eq(event->op, expected->op);
    ck_assert_uint_eq(event->start, expected->start);
    ck_assert_uint_eq(event->end, expected->end);
    ck_assert_int_eq(event->untimed, expected->untimed);
    if (event->kind == SP_EVENT_GPU)
        check_work(event, expected);
    if (event->kind == SP_EVENT_ALLOCATION)
        check_allocation(event, expected);
}

static void check_inbox(const struct expected *expected, size_t count)
{
    struct sp_batch batch = sp_inbox_take();
    ck_assert_uint_eq(batch.loss.count, 0);
    ck_assert_uint_eq(batch.chunks, 1);
    ck_assert_uint_eq(batch.first->count, count);
    for (size_t i = 0; i < count; i++)
        check_event(&batch.first->events[i], &expected[i]);
    free(batch.first);
}

START_TEST(calls_work_and_allocations_are_read)
{
    deliver(finished_work, SP_COUNT(finished_work));
    check_inbox(finished_events, SP_COUNT(finished_events));
}

START_TEST(unfinished_kernels_are_kept_as_untimed)
{
    deliver(running_work, SP_COUNT(running_work));
    check_inbox(running_events, SP_COUNT(running_events));
}

Suite *unit_suite(void)
{
    TCase *cases = tcase_create("H100 records");
    tcase_add_test(cases, calls_work_and_allocations_are_read);
    tcase_add_test(cases, unfinished_kernels_are_kept_as_untimed);
    Suite *suite = suite_create("H100 records");
    suite_add_tcase(suite, cases);
    return suite;
}
