#include "collect/host_memory.h"

#include "base/compiler.h"
#include "trace/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* In an entry of the page map. A device's own memory never has it. */
#define PRESENT (UINT64_C(1) << 63)

/* Returns 0 or an errno value. */
static int open_file(struct sp_host_file *file, const char *path)
{
    struct stat status;
    file->descriptor = -1;
    int descriptor = sp_open_high(AT_FDCWD, path, O_RDONLY);
    if (descriptor < 0)
        return errno;
    if (fstat(descriptor, &status) != 0) {
        int error = errno;
        if (error != EBADF)
            close(descriptor);
        return error;
    }
    *file = (struct sp_host_file){descriptor, status.st_dev, status.st_ino};
    return 0;
}

/* "self" has no memory once the main thread has exited, and "thread-self" came with Linux 3.17. */
static int open_either(struct sp_host_file *file, const char *of_thread, const char *of_process)
{
    int error = open_file(file, of_thread);
    return error == ENOENT ? open_file(file, of_process) : error;
}

/* The host may have closed the descriptor, and opened a file of its own under that number. */
static void close_file(struct sp_host_file *file)
{
    if (file->descriptor < 0)
        return;
    struct stat status;
    bool is_ours = fstat(file->descriptor, &status) == 0
                       ? status.st_dev == file->device && status.st_ino == file->inode
                       : errno != EBADF;
    if (is_ours)
        close(file->descriptor);
    file->descriptor = -1;
}

/* Not process_vm_readv(), for which a seccomp filter may kill the process. */
bool sp_host_memory_open(struct sp_host_memory *memory, struct sp_segment trusted)
{
    memory->trusted = trusted;
    memory->page_size = (size_t)getpagesize();
    memset(memory->present, 0, sizeof memory->present);
    sp_host_memory_forget(memory);
    if (open_either(&memory->contents, "/proc/thread-self/mem", "/proc/self/mem") != 0)
        return false;
    /* Some sandboxes have no page map. A read there still cannot fault, but may page in. */
    int error = open_either(&memory->pages, "/proc/thread-self/pagemap", "/proc/self/pagemap");
    if (error == 0 || error == ENOENT)
        return true;
    close_file(&memory->contents);
    return false;
}

static bool read_at(const struct sp_host_file *file, uintptr_t offset, void *out, size_t count)
{
    return pread(file->descriptor, out, count, (off_t)offset) == (ssize_t)count;
}

static bool is_present(struct sp_host_memory *memory, uintptr_t page)
{
    uintptr_t *known = &memory->present[page % SP_COUNT(memory->present)];
    uint64_t entry = 0;
    if (*known == page)
        return true;
    if (!read_at(&memory->pages, page * sizeof entry, &entry, sizeof entry) || !(entry & PRESENT))
        return false;
    *known = page;
    return true;
}

static const uint8_t *block_at(struct sp_host_memory *memory, uintptr_t start)
{
    size_t slot = start / SP_HOST_BLOCK % SP_HOST_BLOCKS;
    if (memory->kept[slot] == start)
        return memory->blocks[slot];
    bool is_trusted = start + SP_HOST_BLOCK > memory->trusted.start && start < memory->trusted.end;
    if (!is_trusted && memory->pages.descriptor >= 0 &&
        !is_present(memory, start / memory->page_size))
        return NULL;
    bool is_read = read_at(&memory->contents, start, memory->blocks[slot], SP_HOST_BLOCK);
    memory->kept[slot] = is_read ? start : 0;
    return is_read ? memory->blocks[slot] : NULL;
}

bool sp_host_memory_read(struct sp_host_memory *memory, uintptr_t address, void *out, size_t count)
{
    if (address < memory->page_size || address > INTPTR_MAX || count > INTPTR_MAX - address)
        return false;
    for (size_t done = 0; done < count;) {
        size_t skipped = (address + done) % SP_HOST_BLOCK;
        size_t part = SP_MIN(count - done, SP_HOST_BLOCK - skipped);
        const uint8_t *block = block_at(memory, address + done - skipped);
        if (!block)
            return false;
        memcpy((uint8_t *)out + done, block + skipped, part);
        done += part;
    }
    return true;
}

void sp_host_memory_forget(struct sp_host_memory *memory)
{
    memset(memory->kept, 0, sizeof memory->kept);
}

void sp_host_memory_close(struct sp_host_memory *memory)
{
    close_file(&memory->contents);
    close_file(&memory->pages);
}
