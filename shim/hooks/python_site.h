/* Makes a site of the calling thread's Python stack, by general knowledge of PyTorch. */
#ifndef SP_HOOKS_PYTHON_SITE_H
#define SP_HOOKS_PYTHON_SITE_H

#include "collect/python_frames.h"
#include "steps/site.h"

/* Too large for a host thread's stack. */
struct sp_python_scratch {
    struct sp_python_frame stack[SP_SITE_DEPTH];
    struct sp_site_frame frames[SP_SITE_DEPTH];
};

/* Never NULL. It allocates only for a new site. */
const struct sp_site *sp_python_site(struct sp_python_scratch *scratch);

/* Whether the calling thread is one on which PyTorch runs backward passes. */
bool sp_thread_is_autograd(void);

#endif
