/*
 * PyTorch runs a backward pass on a thread with no Python frames, while the thread that asked for
 * it waits. Reading another thread's frames is too slow for a hook. But before it waits, backward()
 * launches a kernel to make the first gradient, and so the waiting thread can leave its own stack
 * here.
 */
#include "hooks/call_stack.h"

#include "base/log.h"
#include "base/mishap.h"
#include "collect/python_stack.h"
#include "hooks/python_site.h"
#include "trace/stacks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#define AUTOGRAD_FILE "torch/autograd/__init__.py"
/* backward() makes the first gradient no further in than this. */
#define FRAMES_IN_BACKWARD 4

/* The threads whose last call was made in backward(). If there is one, `sum` is its stack. */
struct waiters {
    _Alignas(uint64_t) uint32_t sum;
    uint16_t count, stretch;
};

struct thread {
    bool is_autograd;
    uint32_t label;
    uint32_t waits_at; /* its part of `waiters`, or 0 */
    uint16_t stretch;  /* of that part */
    struct sp_python_memo memo;
};

static _Atomic struct waiters waiters;
static SP_TLS struct thread *own;
static pthread_key_t release_key;
static bool has_release_key;

static void set_wait(struct thread *thread, uint32_t stack, uint16_t stretch)
{
    if (stack == thread->waits_at && (stack == 0 || stretch == thread->stretch))
        return;
    struct waiters before = waiters;
    struct waiters after;
    do {
        after = before;
        if (thread->waits_at != 0 && thread->stretch == after.stretch)
            after = (struct waiters){after.sum - thread->waits_at, after.count - 1, after.stretch};
        if (stack != 0 && stretch == after.stretch)
            after = (struct waiters){after.sum + stack, after.count + 1, stretch};
        else if (stack != 0)
            after = (struct waiters){stack, 1, stretch};
    } while (!atomic_compare_exchange_weak(&waiters, &before, after));
    thread->waits_at = stack;
    thread->stretch = stretch;
}

static void release(void *thread)
{
    own = NULL;
    set_wait(thread, 0, 0);
    free(thread);
}

static void make_release_key(void)
{
    has_release_key = pthread_key_create(&release_key, release) == 0;
}

static struct thread *own_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (own)
        return own;
    pthread_once(&once, make_release_key);
    struct thread *thread = sp_allocated(has_release_key ? calloc(1, sizeof *thread) : NULL);
    if (thread) {
        thread->is_autograd = sp_thread_is_autograd();
        pthread_setspecific(release_key, thread);
    }
    return own = thread;
}

static bool starts_backward(const struct sp_stack *frame)
{
    if (strcmp(frame->function, "backward") != 0 && strcmp(frame->function, "grad") != 0)
        return false;
    size_t length = strlen(frame->file);
    size_t ending = strlen(AUTOGRAD_FILE);
    return length >= ending && strcmp(frame->file + length - ending, AUTOGRAD_FILE) == 0;
}

/* The stack that called backward(), which stands still until the pass is over; else 0. */
static uint32_t caller_of_backward(uint32_t stack)
{
    for (int i = 0; i < FRAMES_IN_BACKWARD && stack != 0; i++) {
        const struct sp_stack *frame = sp_stack_at(stack);
        if (starts_backward(frame))
            return frame->caller;
        stack = frame->caller;
    }
    return 0;
}

static uint32_t on_autograd_thread(struct thread *thread, uint16_t stretch)
{
    struct waiters now = waiters;
    uint32_t waiter = now.count == 1 && now.stretch == stretch ? now.sum : 0;
    return sp_python_stack_number(&thread->memo, sp_stack_add(waiter, "<autograd thread>", "", 0));
}

static uint32_t label_of(struct thread *thread)
{
    if (thread->label == 0) {
        char name[16] = "";
        char label[32];
        (void)prctl(PR_GET_NAME, name);
        (void)snprintf(label, sizeof label, "<thread %s>", name);
        thread->label = sp_stack_add(0, sp_stack_name(label), "", 0);
    }
    return thread->label;
}

static uint32_t on_other_thread(struct thread *thread, uint16_t stretch)
{
    uint32_t stack = sp_python_stack_number(&thread->memo, 0);
    set_wait(thread, caller_of_backward(stack), stretch);
    return stack != 0 ? stack : label_of(thread);
}

uint32_t sp_call_stack(uint64_t stretch)
{
    static atomic_bool said;
    struct thread *thread = sp_python_is_readable() ? own_thread() : NULL;
    if (!thread)
        return 0;
    uint32_t stack = thread->is_autograd ? on_autograd_thread(thread, (uint16_t)stretch)
                                         : on_other_thread(thread, (uint16_t)stretch);
    if (stack == SP_STACK_NOT_KEPT && !said && !atomic_exchange(&said, true))
        sp_log(SP_LOG_INFO, "there is no room for more Python stacks, so calls from new ones are "
                            "put down to <stack not kept>");
    return stack;
}
