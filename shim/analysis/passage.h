/* The host's CUDA calls in a stretch of time, such as one step, as far as they were kept. */
#ifndef SP_ANALYSIS_PASSAGE_H
#define SP_ANALYSIS_PASSAGE_H

#include "base/vec.h"

#include <stdint.h>

/* A lane is one thread's calls, and after its exit those of the next new thread. */
#define SP_MOST_LANES 256

struct sp_host_call {
    uint64_t start, end;
    const char *name;   /* NULL for a run of calls that were not kept */
    const char *kernel; /* NULL if it has none */
    uint32_t stack;     /* see trace/stacks.h; 0 if it was not taken */
    uint32_t thread;
    uint8_t lane;
    uint8_t op; /* enum sp_op */
    bool waits; /* for the GPU */
    bool unfinished;
};

/* All zeros is an empty one. */
struct sp_passage {
    uint64_t start, end;
    SP_VEC(struct sp_host_call) calls;  /* by their start */
    struct sp_host_call previous, next; /* the nearest outside it, or all zeros */
    bool is_open;                       /* its step has not ended */
    uint64_t lost;                      /* about so many calls were not kept */
};

void sp_passage_sort(struct sp_passage *passage);
void sp_passage_free(struct sp_passage *passage);

/*
 * Finds the calls that are the same in two steps: in each lane, those before the first difference
 * and, unless `a` is open, those after the last. `pair` gets their indices.
 */
void sp_passages_pair(const struct sp_passage *a, const struct sp_passage *b,
                      void (*pair)(void *context, size_t in_a, size_t in_b), void *context);

/* Whether an open passage has made all the launches of a whole step, and begun them again. */
bool sp_passage_has_lapped(const struct sp_passage *open, const struct sp_passage *whole);

/* Calls with no line of their own take that of the same call in another step. */
void sp_passage_borrow_stacks(struct sp_passage *passage, const struct sp_passage *lender);

#endif
