#include "collect/python_stack.h"

#include "base/compiler.h"
#include "base/map.h"
#include "trace/stacks.h"

static bool is_same(const struct sp_python_place *a, const struct sp_python_place *b)
{
    return a->code == b->code && a->place == b->place && a->edition == b->edition;
}

static const char *name_of(struct sp_python_memo *memo, struct sp_python_text text)
{
    sp_python_to_utf8(text, memo->text, sizeof memo->text);
    return sp_stack_name(*memo->text ? memo->text : SP_PYTHON_UNNAMED);
}

static const struct sp_python_source *source_of(struct sp_python_memo *memo,
                                                const struct sp_python_frame *frame,
                                                const struct sp_python_place *at)
{
    /* Either of two slots may have it, so that a pair that is used in turn does not thrash. */
    size_t slot = sp_hash_number((uintptr_t)at->code * 31 + at->place) % (SP_CACHED_PLACES / 2);
    struct sp_python_source *pair = &memo->sources[2 * slot];
    for (size_t i = 0; i < 2; i++) {
        if (is_same(&pair[i].at, at))
            return &pair[i];
    }
    pair[1] = pair[0];
    pair->at = *at;
    pair->function = name_of(memo, sp_python_function(frame));
    pair->file = name_of(memo, sp_python_file(frame));
    pair->line = sp_python_line(frame);
    return pair;
}

/* Code that is on the stack stays what it is, and PyTorch's is there many times over. */
static uint64_t edition_of(struct sp_python_memo *memo, const struct sp_python_frame *frame)
{
    struct sp_python_met *met =
        &memo->met[sp_hash_number((uintptr_t)frame->code) % SP_COUNT(memo->met)];
    if (met->walk != memo->walks || met->code != frame->code)
        *met = (struct sp_python_met){frame->code, memo->walks, sp_python_edition(frame)};
    return met->edition;
}

uint32_t sp_python_stack_number(struct sp_python_memo *memo, uint32_t root)
{
    bool is_cut = false;
    size_t count = sp_python_stack_ends(memo->frames, SP_KEPT_FRAMES, &is_cut);
    uint32_t stack = root;
    memo->walks++;
    for (size_t depth = 0; depth < count && stack != SP_STACK_NOT_KEPT; depth++) {
        if (is_cut && depth == count / 2)
            stack = sp_stack_add(stack, "<frames left out>", "", 0);
        const struct sp_python_frame *frame = &memo->frames[count - 1 - depth];
        struct sp_python_place at = {frame->code, frame->place, edition_of(memo, frame)};
        struct sp_python_level *level = &memo->last[depth];
        if (level->caller != stack || !is_same(&level->at, &at)) {
            const struct sp_python_source *source = source_of(memo, frame, &at);
            *level = (struct sp_python_level){
                at, stack, sp_stack_add(stack, source->function, source->file, source->line)};
        }
        stack = level->stack;
    }
    return stack;
}
