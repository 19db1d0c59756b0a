/* What a closing window says about where its time went. For the writer thread. */
#ifndef SP_WINDOW_ANSWER_H
#define SP_WINDOW_ANSWER_H

#include "base/text.h"

struct sp_window;

struct sp_answer {
    struct sp_text members; /* for the ledger and the trace, as trace/json.h writes them */
    struct sp_text lines;   /* for stderr, each starting with a newline */
};

/* Takes a window whose steps, totals and reason are final. It frees the window's digest. */
struct sp_answer sp_answer_of(struct sp_window *window);
void sp_answer_free(struct sp_answer *answer);

#endif
