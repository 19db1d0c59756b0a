/*
 * Lets any CPython, even one without ctypes, reach C with the GIL released. Preloaded, it takes
 * over os.system(): "stack" prints the frames that the library reads, "upload" uploads, and any
 * other text launches a kernel of that name.
 */
#include "base/compiler.h"
#include "collect/python_frames.h"

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

int system(const char *command)
{
    if (strcmp(command, "stack") == 0)
        return print_stack();
    return strcmp(command, "upload") == 0 ? upload() : launch(command);
}
