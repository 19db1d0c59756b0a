/*
 * Tells one optimizer update from the next. Other kernels run in the middle of an update, such as
 * norms and gradient clipping, so it is over only once another pass through the model has begun.
 */
#ifndef SP_STEPS_UPDATES_H
#define SP_STEPS_UPDATES_H

#include "settings/marker.h"
#include "steps/signal.h"
#include "steps/site.h"

#define SP_PASS_KERNEL_BITS 4096
#define SP_SITED_THREADS 256

/* What was launched between two updates. */
struct sp_pass_profile {
    uint8_t traits;
    bool has_kernels;
    uint64_t kernels[SP_PASS_KERNEL_BITS / 64]; /* a bit for each, by its id */
};

/* All zeros before the first launch. */
struct sp_updates {
    bool updating;
    enum sp_phase phase; /* whose marker took the latest update */
    struct sp_pass_profile pass, last_pass;

    uint16_t site_of[SP_SITED_THREADS];
    const struct sp_site *update_site; /* where the latest update began, or NULL */
    bool closure_awaits_backward; /* the model has been called from inside an optimizer's step */
    uint64_t
        closure_sites[SP_SITES / 64]; /* a bit for each that lies under a step but is no update */
    const char *optimizer_name;       /* the latest that Python frames have shown, or NULL */
};

enum sp_update_news {
    SP_UPDATE_NO_NEWS,
    SP_UPDATE_BEGINS,
    SP_UPDATE_GOES_ON,
    SP_UPDATE_IS_OVER,
    SP_UPDATE_WAS_NONE, /* what began was a closure */
};

enum sp_update_news sp_updates_take_site(struct sp_updates *updates,
                                         const struct sp_signal *signal);
enum sp_update_news sp_updates_take_launch(struct sp_updates *updates,
                                           const struct sp_marker_list *markers,
                                           const struct sp_signal *launch);

#endif
