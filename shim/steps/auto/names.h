/* The names behind kernel ids, so that a message can suggest a `kernel:` marker. */
#ifndef SP_STEPS_AUTO_NAMES_H
#define SP_STEPS_AUTO_NAMES_H

#include "base/text.h"

/* Thread-safe. A program with very many kernels keeps only some of their names. */
void sp_names_keep(const char *name);

/*
 * Adds a value for PROFILE_STEP_MARKER, fit for a shell, that matches this kernel and no other.
 * Returns whether there is one.
 */
bool sp_names_add_marker(struct sp_text *text, uint32_t id);

#endif
