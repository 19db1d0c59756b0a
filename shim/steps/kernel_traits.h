/* General knowledge of what a kernel's name says about its part in a step. */
#ifndef SP_STEPS_KERNEL_TRAITS_H
#define SP_STEPS_KERNEL_TRAITS_H

#include <stdint.h>

enum sp_kernel_trait {
    SP_TRAIT_OPTIMIZER = 1 << 0,
    SP_TRAIT_MARKED = 1 << 7, /* matches the `kernel:` marker; never set from the name alone */
};

/* `name` may be mangled or not. Called once per distinct kernel. */
uint8_t sp_kernel_traits(const char *name);

#endif
