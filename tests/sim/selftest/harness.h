/* What the simulator's own test programs share. Each runs the one case that its argument names. */
#ifndef SIM_HARNESS_H
#define SIM_HARNESS_H

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>

#define EXPECT(condition) \
    ((condition) ? (void)0 : expectation_failed(__FILE__, __LINE__, #condition))
#define OK(call) EXPECT((call) == 0)

/* Outlasts any test, so that "not finished" never depends on the machine's speed. */
#define ENDLESS "endless_600000000us"

/* Defines a case and adds it to the program's list. */
#define CASE(name)                                            \
    static void name(void);                                   \
    __attribute__((constructor)) static void add_##name(void) \
    {                                                         \
        add_case(#name, name);                                \
    }                                                         \
    static void name(void)

void add_case(const char *name, void (*run)(void));
_Noreturn void expectation_failed(const char *file, int line, const char *condition);

cudaKernel_t kernel_named(const char *name);
void launch(const char *name, cudaStream_t stream);
cudaStream_t new_stream(unsigned flags);
cudaEvent_t new_event(void);
void *device_memory(size_t size);
cudaStream_t begin_capture(enum cudaStreamCaptureMode mode);
cudaGraphExec_t end_capture(cudaStream_t stream);
void on_another_thread(void (*run)(void)); /* and waits for it */

#endif
