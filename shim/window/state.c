#include "window/state.h"

/* Not off: another library's constructor may call CUDA before ours has read the settings. */
_Atomic unsigned sp_state_word = SP_ON | SP_UNSTARTED;
struct sp_settings sp_config;

void sp_state_set(unsigned bits)
{
    unsigned state = sp_state_word;
    while (state != 0 && (state & bits) != bits &&
           !atomic_compare_exchange_weak(&sp_state_word, &state, state | bits)) {
    }
}

void sp_state_clear(unsigned bits)
{
    atomic_fetch_and(&sp_state_word, ~bits);
}
