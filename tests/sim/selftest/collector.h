/* A plain CUPTI client that keeps every record it is given. */
#ifndef SIM_COLLECTOR_H
#define SIM_COLLECTOR_H

#include "selftest/harness.h"

#include <cupti.h>
#include <pthread.h>
#include <stdatomic.h>

#define KIND(name) CUPTI_ACTIVITY_KIND_##name
#define MAX_RECORDS 8192

union record {
    CUpti_Activity any;
    CUpti_ActivityKernel9 kernel;
    CUpti_ActivityMemcpy5 copy;
    CUpti_ActivityMemcpyPtoP4 peer;
    CUpti_ActivityMemset4 fill;
    CUpti_ActivityAPI call;
    CUpti_ActivitySynchronization sync;
};

extern struct collector {
    size_t buffer_size, misalignment; /* a size of 0 refuses */
    void (*on_request)(void), (*on_completion)(void);
    __typeof__(cuptiActivityGetNextRecord) *next_record;

    union record records[MAX_RECORDS];
    atomic_size_t record_count, requests, completions;
    size_t valid_bytes;
    pthread_t completing_thread;
} collector;

void register_collector(void);
void enable(CUpti_ActivityKind kind);
void trace_kernels(void); /* registers and enables */
void trace_kernels_and_calls(void);
void finish(void); /* synchronises and flushes */

size_t count_of(CUpti_ActivityKind kind);
const union record *only(CUpti_ActivityKind kind);
const CUpti_ActivityKernel9 *kernel_record(const char *name);
const CUpti_ActivityAPI *call_record(CUpti_ActivityKind kind, const char *name); /* or NULL */
size_t dropped(void);

/* Runs `action` once, from the next callback of that driver call at that site. */
void at_driver_call(CUpti_CallbackId cbid, CUpti_ApiCallbackSite site, void (*action)(void));

#endif
