/* Uses of CUPTI that could break a real job. The strict CUPTI must abort in each. */
#include "selftest/collector.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void flush(void)
{
    cuptiActivityFlushAll(0);
}

static void finalise(void)
{
    cuptiFinalize();
}

static void enable_memsets(void)
{
    cuptiActivityEnable(KIND(MEMSET));
}

static void open_capture(void)
{
    begin_capture(cudaStreamCaptureModeRelaxed);
}

static void trace_one_kernel(void)
{
    trace_kernels();
    launch("work", NULL);
    finish();
}

CASE(attach_during_capture)
{
    open_capture();
    register_collector();
}

CASE(enable_during_capture)
{
    register_collector();
    on_another_thread(open_capture);
    enable_memsets();
}

CASE(disable_during_capture)
{
    trace_kernels();
    open_capture();
    cuptiActivityDisable(KIND(CONCURRENT_KERNEL));
}

CASE(finalise_during_capture)
{
    register_collector();
    open_capture();
    finalise();
}

static void enable_from_host_function(void *unused)
{
    (void)unused;
    enable_memsets();
}

CASE(enable_in_host_function)
{
    register_collector();
    OK(cudaLaunchHostFunc(NULL, enable_from_host_function, NULL));
    finish();
}

CASE(enable_without_callbacks)
{
    enable_memsets();
}

CASE(enable_with_finalised_callbacks)
{
    trace_one_kernel();
    finalise();
    enable_memsets();
}

CASE(flush_in_completion)
{
    collector.on_completion = flush;
    trace_one_kernel();
}

static void count_dropped(void)
{
    dropped();
}

CASE(lock_in_request)
{
    collector.on_request = count_dropped;
    trace_one_kernel();
}

static void query_stream(void)
{
    cudaStreamQuery(NULL);
}

CASE(cuda_in_completion)
{
    collector.on_completion = query_stream;
    trace_one_kernel();
}

CASE(refuse_buffer)
{
    collector.buffer_size = 0;
    trace_one_kernel();
}

CASE(misaligned_buffer)
{
    collector.misalignment = 4;
    trace_one_kernel();
}

CASE(finalise_unflushed)
{
    trace_kernels();
    launch("work", NULL);
    OK(cudaDeviceSynchronize());
    finalise();
}

CASE(finalise_busy_gpu)
{
    register_collector();
    launch(ENDLESS, NULL);
    finalise();
}

CASE(finalise_at_enter)
{
    at_driver_call(CUPTI_DRIVER_TRACE_CBID_cuStreamQuery, CUPTI_API_ENTER, finalise);
    query_stream();
}

static void finalise_elsewhere(void)
{
    on_another_thread(finalise);
}

CASE(finalise_beside_cuda_call)
{
    at_driver_call(CUPTI_DRIVER_TRACE_CBID_cuStreamQuery, CUPTI_API_EXIT, finalise_elsewhere);
    query_stream();
}

CASE(finalise_after_graph)
{
    OK(cudaGraphLaunch(end_capture(begin_capture(cudaStreamCaptureModeGlobal)), NULL));
    trace_one_kernel();
    finalise();
}

CASE(finalise_idle)
{
    register_collector();
    finalise();
}

CASE(call_in_forked_child)
{
    int status;
    trace_kernels();
    if (fork() == 0) {
        flush();
        _exit(0);
    }
    if (wait(&status) > 0 && WIFSIGNALED(status))
        raise(WTERMSIG(status));
}

CASE(change_buffer_mode)
{
    uint8_t per_thread = 0;
    size_t size = sizeof per_thread;
    trace_kernels();
    cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, &size, &per_thread);
}

CASE(change_thread_ids)
{
    trace_kernels();
    cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
}

static uint64_t stopped_clock(void)
{
    return 1;
}

CASE(change_clock)
{
    trace_kernels();
    cuptiActivityRegisterTimestampCallback(stopped_clock);
}
