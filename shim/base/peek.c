#include "base/peek.h"

#include "base/map.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

void sp_peek_afresh(struct sp_peeker *peeker)
{
    if (peeker->process)
        memset(peeker->addresses, 0, sizeof peeker->addresses);
}

/* False if the system call is forbidden here. */
static bool copy_block(pid_t process, char *copy, const char *address)
{
    struct iovec to = {copy, SP_PEEK_BLOCK_BYTES};
    struct iovec from = {(void *)address, SP_PEEK_BLOCK_BYTES};
    if (process_vm_readv(process, &to, 1, &from, 1, 0) == SP_PEEK_BLOCK_BYTES)
        return true;
    memset(copy, 0, SP_PEEK_BLOCK_BYTES);
    return errno == EFAULT;
}

void sp_peek_guarded(struct sp_peeker *peeker, void *to, const void *from, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        const char *next = (const char *)from + done;
        size_t offset = (uintptr_t)next % SP_PEEK_BLOCK_BYTES;
        const char *address = next - offset;
        size_t slot = sp_hash_number((uintptr_t)address) % SP_PEEK_BLOCKS;
        /* A free slot's address is null, too. */
        if ((peeker->addresses[slot] != address || !address) &&
            !copy_block(peeker->process, peeker->blocks[slot], address)) {
            peeker->process = 0;
            memcpy(to, from, bytes);
            return;
        }
        peeker->addresses[slot] = address;
        size_t part = SP_MIN(bytes - done, SP_PEEK_BLOCK_BYTES - offset);
        memcpy((char *)to + done, peeker->blocks[slot] + offset, part);
        done += part;
    }
}
