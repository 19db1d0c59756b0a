#include "base/guest.h"

#include <errno.h>
#include <pthread.h>

/* By hand, because <fenv.h> would make every host load libm. */
#if defined(__x86_64__)

/* Every trap masked, and rounding to nearest. The x87 unit is never used. */
static const struct sp_float_state default_floats = {.control = 0x1f80};
#define FLAG_BITS 0x3fU

static struct sp_float_state read_floats(void)
{
    uint32_t both = __builtin_ia32_stmxcsr();
    return (struct sp_float_state){both & ~FLAG_BITS, both & FLAG_BITS};
}

static void write_floats(struct sp_float_state state)
{
    __builtin_ia32_ldmxcsr((uint32_t)(state.control | state.status));
}

#else

static const struct sp_float_state default_floats = {0};

static struct sp_float_state read_floats(void)
{
    struct sp_float_state state;
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(state.control), "=r"(state.status));
    return state;
}

static void write_floats(struct sp_float_state state)
{
    __asm__ volatile("msr fpcr, %0\n\tmsr fpsr, %1" : : "r"(state.control), "r"(state.status));
}

#endif

struct sp_guest sp_guest_enter(void)
{
    struct sp_guest guest = {.saved_errno = errno, .floats = read_floats()};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guest.cancel_state);
    /* A write costs far more than a read, and is rarely needed. */
    if (guest.floats.control != default_floats.control)
        write_floats(default_floats);
    return guest;
}

void sp_guest_leave(const struct sp_guest *guest)
{
    struct sp_float_state floats = read_floats();
    if (floats.control != guest->floats.control || floats.status != guest->floats.status)
        write_floats(guest->floats);
    pthread_setcancelstate(guest->cancel_state, NULL);
    errno = guest->saved_errno;
}
