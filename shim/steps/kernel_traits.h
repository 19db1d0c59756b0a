/* General knowledge of what a kernel's name says about its part in a step. */
#ifndef SP_STEPS_KERNEL_TRAITS_H
#define SP_STEPS_KERNEL_TRAITS_H

#include <stdint.h>

enum sp_kernel_trait {
    SP_TRAIT_OPTIMIZER = 1 << 0, /* runs once per update, even a skipped one */
    SP_TRAIT_BACKWARD = 1 << 1,
    SP_TRAIT_SETUP = 1 << 2,   /* fills, random numbers and casts: what prologues are made of */
    SP_TRAIT_LAYER = 1 << 3,   /* normalisation or attention: found in each layer of a deep model */
    SP_TRAIT_SHAPED = 1 << 4,  /* picked by a library to suit a shape, so it may vary by step */
    SP_TRAIT_FORWARD = 1 << 5, /* calls itself a layer or part of a forward pass */
    SP_TRAIT_TUNED = 1 << 6,  /* a math library's: a tiled product if shaped too, else its helper */
    SP_TRAIT_MARKED = 1 << 7, /* matches the `kernel:` marker; never set from the name alone */
};

/* What stands for a kernel in signals. */
uint32_t sp_kernel_id(const char *name);

/* `name` may be mangled or not. Called once per distinct kernel; keeps the name for messages. */
uint8_t sp_kernel_traits(const char *name);

#endif
