#include "hooks/python_site.h"

#include "base/compiler.h"
#include "base/intern.h"

#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#define AUTOGRAD_THREAD "pt_autograd_"
/* A decorator, the step itself and what it calls: enough to tell its closure from its update. */
#define FRAMES_IN_STEP 3

struct literal {
    const char *text;
    size_t length;
};
#define LITERAL(text)          \
    {                          \
        text, sizeof(text) - 1 \
    }

struct rule {
    struct literal function, file_ending;
    enum sp_site_role role;
    const char *name; /* of an update; without one, the first argument is the optimizer */
};
#define RULE(function, file_ending, role, name)             \
    {                                                       \
        LITERAL(function), LITERAL(file_ending), role, name \
    }

static const struct rule rules[] = {
    RULE("_call_impl", "torch/nn/modules/module.py", SP_SITE_FORWARD, NULL),
    RULE("runtime_wrapper", "torch/_functorch/_aot_autograd/runtime_wrappers.py", SP_SITE_FORWARD,
         NULL),
    RULE("forward", "torch/cuda/graphs.py", SP_SITE_FORWARD, NULL),
    /* So that an evaluation's step is a batch, not each token of it. */
    RULE("generate", ".py", SP_SITE_FORWARD, NULL),
    RULE("backward", "torch/autograd/__init__.py", SP_SITE_BACKWARD, NULL),
    RULE("grad", "torch/autograd/__init__.py", SP_SITE_BACKWARD, NULL),
    /* PyTorch puts this around the step of every subclass of Optimizer. */
    RULE("wrapper", "torch/optim/optimizer.py", SP_SITE_UPDATE, NULL),
    /* It launches once an iteration, even when the step was skipped. */
    RULE("update", "grad_scaler.py", SP_SITE_UPDATE, "GradScaler.update"),
};

static const struct rule *rule_for(const struct sp_python_frame *frame)
{
    struct sp_python_text function = sp_python_function(frame);
    /* Python keeps an ASCII name at a byte a character. */
    if (function.width != 1)
        return NULL;
#pragma GCC unroll 16 /* so that each name is compared as a constant */
    for (const struct rule *rule = rules; rule < rules + SP_COUNT(rules); rule++) {
        if (function.length == rule->function.length &&
            memcmp(function.data, rule->function.text, rule->function.length) == 0 &&
            sp_python_ends_with(sp_python_file(frame), rule->file_ending.text,
                                rule->file_ending.length))
            return rule;
    }
    return NULL;
}

/* Sets all but the frames. A model may hold a training step, and a step may hold a model. */
static void classify(struct sp_site *site, const struct sp_python_frame *stack, size_t count)
{
    size_t depth = count;
    for (size_t level = 1; level <= count && site->role != SP_SITE_BACKWARD; level++) {
        const struct sp_python_frame *frame = &stack[count - level];
        const struct rule *rule = rule_for(frame);
        if (!rule || rule->role == site->role || (rule->role == SP_SITE_UPDATE && site->name))
            continue;
        site->role = rule->role;
        depth = level;
        if (rule->role != SP_SITE_UPDATE)
            continue;
        site->name = rule->name ? rule->name : "";
        if (!rule->name) {
            site->optimizer = sp_python_first_argument(frame);
            site->step_depth = (uint16_t)level;
            depth = SP_MIN(level + FRAMES_IN_STEP, count);
        }
    }
    site->depth = (uint16_t)depth;
}

static const char *step_name(const void *optimizer)
{
    char name[96];
    (void)snprintf(name, sizeof name, "%.80s.step",
                   optimizer ? sp_python_class_name(optimizer) : "Optimizer");
    return sp_intern(name);
}

const struct sp_site *sp_python_site(struct sp_python_scratch *scratch)
{
    size_t count = sp_python_stack(scratch->stack, SP_COUNT(scratch->stack));
    struct sp_site site = {.frames = scratch->frames};
    classify(&site, scratch->stack, count);
    for (size_t i = 0; i < site.depth; i++) {
        const struct sp_python_frame *frame = &scratch->stack[count - 1 - i];
        scratch->frames[i] = (struct sp_site_frame){frame->code, frame->place};
    }
    const struct sp_site *known = sp_site_find(&site);
    if (known)
        return known;
    if (site.step_depth > 0)
        site.name = step_name(site.optimizer);
    return sp_site_add(&site);
}

bool sp_thread_is_autograd(void)
{
    char name[16] = "";
    return prctl(PR_GET_NAME, name) == 0 &&
           strncmp(name, AUTOGRAD_THREAD, strlen(AUTOGRAD_THREAD)) == 0;
}
