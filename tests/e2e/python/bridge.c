/*
 * Lets any CPython, even one without ctypes, reach C with the GIL released. Preloaded, it takes
 * over os.system(): "stack" prints the frames that the library reads, the words in `actions` make
 * the calls that they name, "on NAME" launches on a new thread, and any other text launches a
 * kernel of that name. "watch" chooses the calling thread, and "peek" writes where that one is now.
 */
#include "base/compiler.h"
#include "collect/python_frames.h"
#include "collect/python_objects.h"
#include "collect/python_peek.h"

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#define MOST_SIGHTS 64

static const void *_Atomic watched;
static _Atomic unsigned silent_peeks;

static void print_text(struct sp_python_text text)
{
    for (size_t i = 0; i < text.length; i++) {
        uint32_t character = 0;
        memcpy(&character, (const char *)text.data + i * text.width, text.width);
        printf("%u ", character);
    }
    printf(";");
}

static int print_stack(void)
{
    struct sp_python_frame frames[64];
    sp_python_prepare();
    size_t count = sp_python_is_readable() ? sp_python_stack(frames, SP_COUNT(frames)) : 0;
    for (size_t i = 0; i < count; i++) {
        print_text(sp_python_function(&frames[i]));
        print_text(sp_python_file(&frames[i]));
    }
    printf("\n");
    return fflush(stdout);
}

static int watch(void)
{
    sp_python_prepare();
    watched = sp_python_thread();
    return !watched;
}

/* One line, to the descriptor that PEEKS names. */
static int peek_at(const void *thread)
{
    struct sp_python_sight frames[MOST_SIGHTS];
    size_t count = sp_python_peek(thread, frames, MOST_SIGHTS);
    const char *number = getenv("PEEKS");
    int out = number ? (int)strtol(number, NULL, 10) : 1;
    for (size_t i = 0; i < count; i++)
        dprintf(out, "%s|%s|%u;", frames[i].function, frames[i].file, frames[i].line);
    return dprintf(out, "\n") != 1;
}

static int peek(void)
{
    return peek_at(watched);
}

static int peek_often(void)
{
    int failed = 0;
    for (int i = 0; i < 500; i++)
        failed |= peek();
    return failed;
}

/* At a state with the right id, all of whose pointers are `word`. */
static int peek_at_forgery(uintptr_t *state, size_t words, uintptr_t word)
{
    for (size_t i = 0; i < words; i++)
        state[i] = word;
    uintptr_t handle = sp_python_handle((uintptr_t)state, word);
    return peek_at(sp_pointer_at(&handle, 0));
}

static int peek_at_garbage(void)
{
    static uintptr_t state[64];
    struct sp_python_interpreter python;
    int failed = !sp_python_interpreter(&python);
    const uintptr_t words[] = {0, 1, 4096, (uintptr_t)1 << 46, UINTPTR_MAX - 7, (uintptr_t)state};
    for (size_t i = 0; i < SP_COUNT(words); i++)
        failed |= peek_at_forgery(state, SP_COUNT(state), words[i]);
    /* Real objects, but no frames. */
    for (size_t i = 0; i < 500; i++)
        failed |= peek_at_forgery(state, SP_COUNT(state), (uintptr_t)python.code_type + 8 * i);
    return failed;
}

static void *peek_for_ever(void *unused)
{
    for (struct sp_python_sight frames[MOST_SIGHTS];; silent_peeks++)
        sp_python_peek(watched, frames, MOST_SIGHTS);
    return unused;
}

static void await_peeks(void)
{
    for (unsigned enough = silent_peeks + 100; silent_peeks < enough;)
        sched_yield();
}

/* While the interpreter ends, and after that. */
static int peek_to_the_end(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, peek_for_ever, NULL))
        return 1;
    await_peeks();
    return atexit(await_peeks);
}

static int upload(void)
{
    static _Thread_local void *memory;
    char bytes[8] = "";
    return (!memory && cudaMalloc(&memory, sizeof bytes)) ||
           cudaMemcpy(memory, bytes, sizeof bytes, cudaMemcpyHostToDevice);
}

static int launch(const char *name)
{
    static _Thread_local cudaLibrary_t library;
    cudaKernel_t kernel = NULL;
    dim3 one = {1, 1, 1};
    return (!library && cudaLibraryLoadData(&library, "image", NULL, NULL, 0, NULL, NULL, 0)) ||
           cudaLibraryGetKernel(&kernel, library, name) ||
           cudaLaunchKernel(kernel, one, one, NULL, 0, NULL);
}

static int synchronize(void)
{
    return cudaDeviceSynchronize();
}

static int allocate_set_and_free(void)
{
    void *memory = NULL;
    return cudaMalloc(&memory, 64) || cudaMemset(memory, 0, 64) || cudaFree(memory);
}

static int pin_and_free(void)
{
    void *memory = NULL;
    return cudaHostAlloc(&memory, 64, 0) || cudaFreeHost(memory);
}

static void *launch_as(void *name)
{
    return prctl(PR_SET_NAME, name) || launch(name) ? name : NULL;
}

/* On a thread that Python knows nothing of. The kernel has the thread's name. */
static int launch_on_thread(const char *name)
{
    pthread_t thread;
    void *failed = NULL;
    return pthread_create(&thread, NULL, launch_as, (void *)name) ||
           pthread_join(thread, &failed) || failed;
}

static const struct {
    const char *word;
    int (*run)(void);
} actions[] = {
    {"stack", print_stack},
    {"upload", upload},
    {"sync", synchronize},
    {"allocate", allocate_set_and_free},
    {"pin", pin_and_free},
    {"watch", watch},
    {"peek", peek},
    {"peek often", peek_often},
    {"peek at garbage", peek_at_garbage},
    {"peek to the end", peek_to_the_end},
};

int system(const char *command)
{
    for (size_t i = 0; i < SP_COUNT(actions); i++) {
        if (strcmp(command, actions[i].word) == 0)
            return actions[i].run();
    }
    return strncmp(command, "on ", 3) == 0 ? launch_on_thread(command + 3) : launch(command);
}
