/* The machine's boards, as NVML numbers them. CUDA numbers them otherwise, as it often does. */
#ifndef SIM_BOARDS_H
#define SIM_BOARDS_H

#include "common/controls.h"

#include <string.h>

#define SIM_BOARD_MEMORY_BYTES ((size_t)80 << 30)
#define SIM_UUID_BYTES 16

static inline unsigned sim_board_of(int ordinal)
{
    return (unsigned)((ordinal + sim_controls()->first_board) % sim_controls()->devices);
}

/* Under MIG, CUDA's device is an instance on the board, with a UUID of its own. */
static inline void sim_uuid(void *uuid, unsigned board, int is_instance)
{
    unsigned char bytes[SIM_UUID_BYTES] = "simulated-gpu";
    bytes[SIM_UUID_BYTES - 2] = is_instance ? 0xf1 : 0x80;
    bytes[SIM_UUID_BYTES - 1] = (unsigned char)board;
    memcpy(uuid, bytes, sizeof bytes);
}

#endif
