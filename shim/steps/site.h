/*
 * A site is a place in a Python program that launches or uploads: the stack down to where it enters
 * a model, a backward pass or an optimizer. Sites are immutable, never freed and known by number.
 */
#ifndef SP_STEPS_SITE_H
#define SP_STEPS_SITE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SP_SITES = 4096,
    SP_SITE_DEPTH = 512
};

enum sp_site_role {
    SP_SITE_OTHER,
    SP_SITE_FORWARD, /* inside a call of a model */
    SP_SITE_BACKWARD,
    SP_SITE_UPDATE, /* an optimizer's step, or what stands for one that was skipped */
    SP_SITE_ROLES
};

/* Only ever compared: the code may be gone. */
struct sp_site_frame {
    const void *code;
    uintptr_t place;
};

struct sp_site {
    uint32_t number;
    enum sp_site_role role;
    const void *optimizer; /* the one whose step is on the stack, or NULL; only ever compared */
    const char *name;      /* interned, as in "AdamW.step"; NULL outside a step or an update */
    uint16_t step_depth;   /* the frames through that optimizer's step */
    uint16_t depth;
    const struct sp_site_frame *frames; /* outermost first */
};

/*
 * Both are thread-safe and take no lock. Finding goes by role, optimizer and frames, and gives NULL
 * for a new site. Once there is no room, adding gives the role's site that has no frames.
 */
const struct sp_site *sp_site_find(const struct sp_site *site);
const struct sp_site *sp_site_add(const struct sp_site *site);

/* The site for a role with no frames is numbered as that role. */
const struct sp_site *sp_site(uint32_t number);
/* Whether any site has been added. */
bool sp_sites_exist(void);
bool sp_sites_ran_out(void);

/* Whether `a` comes before `b` in the text of the function where their stacks part. */
bool sp_site_precedes(const struct sp_site *a, const struct sp_site *b);
/* Whether both lie in the same call of an optimizer's step, whichever optimizer's. */
bool sp_site_shares_step(const struct sp_site *a, const struct sp_site *b);

#endif
