/*
 * The stepper's books on collection: from when its records can be used, until when they are needed,
 * and how far their steps are settled. Only under the stepper's lock.
 */
#ifndef SP_WINDOW_COLLECTION_H
#define SP_WINDOW_COLLECTION_H

#include "steps/plan.h"

/* All zeros is none. */
struct sp_collection {
    bool on, wanted;
    uint64_t usable_from;  /* earlier records were never collected, or have been handed on */
    uint64_t needed_until; /* the end of the last window */
    uint64_t settled;
    struct {
        uint64_t asked, attaching_until; /* of the timed demand that is waiting */
        uint64_t ended;                  /* the last timed window, which no recount voids */
    } timed;
};

void sp_collection_begin(struct sp_collection *collection, uint64_t since);
void sp_collection_recount(struct sp_collection *collection);

/* Tells the writer which records can be routed. `outlook` is NULL once counting has stopped. */
void sp_collection_settle(struct sp_collection *collection, const struct sp_plan *plan,
                          const struct sp_outlook *outlook, uint64_t known_ns);

/* A timed window begins once CUPTI has attached and warmed up, or has had its time for that. */
void sp_collection_begin_timed_if_due(struct sp_collection *collection, struct sp_plan *plan,
                                      uint64_t now);

#endif
