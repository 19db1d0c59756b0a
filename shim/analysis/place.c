#include "analysis/place.h"

#include "base/mishap.h"
#include "base/python_path.h"

#include <inttypes.h>

#define PLACE_COLUMNS 60

static enum sp_python_owner owner_of(const struct sp_recording *recording, uint32_t frame)
{
    return sp_python_owner(
        sp_names_text(&recording->names, recording->frames.items[frame - 1].file));
}

uint32_t sp_own_frame(const struct sp_recording *recording, uint32_t stack)
{
    uint32_t own = 0;
    enum sp_python_owner highest = SP_OWNER_NOBODY;
    for (; stack && highest < SP_OWNER_USER; stack = recording->frames.items[stack - 1].caller) {
        enum sp_python_owner owner = owner_of(recording, stack);
        if (owner > highest) {
            highest = owner;
            own = stack;
        }
    }
    return own;
}

struct line {
    uint32_t first_frame;
    enum sp_python_owner owner;
};

static uint64_t line_key(const struct sp_stack_frame *frame)
{
    /* Without a line, the function tells the places of one file apart. */
    uint32_t within_file = frame->line ? frame->line & INT32_MAX : ~frame->function;
    return (uint64_t)(frame->file & INT32_MAX) << 32 | within_file;
}

uint32_t *sp_own_frames(const struct sp_recording *recording)
{
    size_t count = recording->frames.count;
    uint32_t *own = sp_allocated(calloc(count + 1, sizeof *own));
    uint8_t *owners = own ? sp_allocated(calloc(count + 1, sizeof *owners)) : NULL;
    struct sp_map lines = SP_MAP_OF(struct line);
    bool ok = owners != NULL;
    for (uint32_t number = 1; ok && number <= count; number++) {
        const struct sp_stack_frame *frame = &recording->frames.items[number - 1];
        struct line *line = sp_map_put(&lines, line_key(frame));
        if (!(ok = line != NULL))
            break;
        if (!line->first_frame)
            *line = (struct line){number, owner_of(recording, number)};
        bool is_own = line->owner != SP_OWNER_NOBODY && line->owner >= owners[frame->caller];
        own[number] = is_own ? line->first_frame : own[frame->caller];
        owners[number] = is_own ? line->owner : owners[frame->caller];
    }
    sp_map_clear(&lines);
    free(owners);
    if (ok)
        return own;
    free(own);
    return NULL;
}

void sp_text_frame(struct sp_text *text, const struct sp_recording *recording, uint32_t frame)
{
    if (frame == 0)
        return;
    const struct sp_stack_frame *at = &recording->frames.items[frame - 1];
    const char *file = sp_names_text(&recording->names, at->file);
    const char *slash = strrchr(file, '/');
    sp_text_excerpt(text, slash ? slash + 1 : file, PLACE_COLUMNS);
    if (at->line)
        sp_text_format(text, ":%" PRIu32, at->line);
}

void sp_text_place(struct sp_text *text, const struct sp_recording *recording,
                   struct sp_place place)
{
    sp_text_frame(text, recording, place.frame);
    sp_text_excerpt(text, sp_names_text(&recording->names, place.within), PLACE_COLUMNS);
}
