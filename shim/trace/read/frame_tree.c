#include "trace/read/frame_tree.h"

#define DEEPEST 1024
#define MOST_FRAMES 4000000
#define BEFORE_FUNCTION "): "

sp_name sp_names_add_text(struct sp_names *names, const struct sp_text *text)
{
    if (strlen(sp_text_string(text)) == text->length)
        return sp_names_add(names, sp_text_string(text));
    struct sp_text copy = {0};
    sp_text_bytes(&copy, text->data, text->length);
    for (size_t i = 0; i < copy.length; i++)
        copy.data[i] = copy.data[i] ? copy.data[i] : '?';
    sp_name name = sp_names_add(names, sp_text_string(&copy));
    names->failed |= copy.failed;
    sp_text_free(&copy);
    return name;
}

static void *put(struct sp_frame_tree *tree, struct sp_map *map, size_t value_size, uint64_t key)
{
    map->value_size = value_size;
    void *value = sp_map_put(map, key);
    tree->failed |= !value;
    return value;
}

static uint32_t append(struct sp_frame_tree *tree, struct sp_stack_frame frame)
{
    struct sp_recording *recording = tree->recording;
    uint16_t depth = frame.caller ? tree->depths.items[frame.caller - 1] + 1 : 1;
    if (SP_VEC_PUSH(&tree->depths, depth) && SP_VEC_PUSH(&recording->frames, frame))
        return (uint32_t)recording->frames.count;
    tree->depths.count = recording->frames.count;
    tree->failed = true;
    return 0;
}

/* Beyond the limits, a stack ends at the caller. */
static uint32_t add(struct sp_frame_tree *tree, struct sp_stack_frame frame)
{
    const struct sp_recording *recording = tree->recording;
    uint64_t hash = sp_hash_number((uint64_t)frame.caller << 32 | frame.line) << 30 ^
                    sp_hash_number((uint64_t)frame.function << 32 | frame.file) ^ frame.line;
    const uint32_t *known;
    for (; (known = sp_map_get(&tree->by_content, hash)); hash++) {
        if (*known && memcmp(&recording->frames.items[*known - 1], &frame, sizeof frame) == 0)
            return *known;
    }
    if (recording->frames.count >= MOST_FRAMES ||
        (frame.caller && tree->depths.items[frame.caller - 1] >= DEEPEST))
        return frame.caller;
    uint32_t *number = put(tree, &tree->by_content, sizeof *number, hash);
    return number ? (*number = append(tree, frame)) : 0;
}

uint32_t sp_frames_defined_as(const struct sp_frame_tree *tree, uint64_t id)
{
    const uint32_t *number = id == SP_ABSENT ? NULL : sp_map_get(&tree->by_id, id);
    return number ? *number : 0;
}

void sp_frames_define(struct sp_frame_tree *tree, const struct sp_trace_event *event)
{
    if (event->frame.id == SP_ABSENT || event->frame.id == 0 || tree->by_id.count >= MOST_FRAMES)
        return;
    struct sp_names *names = &tree->recording->names;
    struct sp_stack_frame frame = {
        .caller = sp_frames_defined_as(tree, event->frame.caller),
        .line = event->frame.line <= UINT32_MAX ? (uint32_t)event->frame.line : 0,
    };
    frame.function = sp_names_add_text(names, &event->frame.function);
    frame.file = sp_names_add_text(names, &event->frame.file);
    uint32_t *number = put(tree, &tree->by_id, sizeof *number, event->frame.id);
    if (number)
        *number = add(tree, frame);
}

/* The parenthesis before the line's number, or NULL. */
static const char *line_in(const char *name)
{
    const char *close = strstr(name, BEFORE_FUNCTION);
    const char *digits = close;
    while (digits && digits > name && digits[-1] >= '0' && digits[-1] <= '9')
        digits--;
    return digits != close && digits > name && digits[-1] == '(' ? digits - 1 : NULL;
}

bool sp_is_frame_name(const char *name)
{
    return line_in(name) != NULL;
}

static struct sp_stack_frame parse(struct sp_frame_tree *tree, const char *name)
{
    struct sp_names *names = &tree->recording->names;
    const char *open = line_in(name);
    char *close;
    unsigned long long line = strtoull(open + 1, &close, 10);
    sp_text_reset(&tree->scratch);
    sp_text_bytes(&tree->scratch, name, (size_t)(open - name));
    tree->failed |= tree->scratch.failed;
    struct sp_stack_frame frame = {.line = line <= UINT32_MAX ? (uint32_t)line : 0};
    frame.function = sp_names_add(names, close + strlen(BEFORE_FUNCTION));
    frame.file = sp_names_add_text(names, &tree->scratch);
    return frame;
}

uint32_t sp_frames_add_named(struct sp_frame_tree *tree, uint32_t caller, sp_name name)
{
    struct sp_stack_frame *parsed = sp_map_get(&tree->by_name, name);
    if (!parsed && name && (parsed = put(tree, &tree->by_name, sizeof *parsed, name)))
        *parsed = parse(tree, sp_names_text(&tree->recording->names, name));
    if (!parsed)
        return caller;
    struct sp_stack_frame frame = *parsed;
    frame.caller = caller;
    return add(tree, frame);
}

uint32_t sp_frames_add_listed(struct sp_frame_tree *tree, const char *list)
{
    char *copy = strdup(list);
    tree->failed |= !copy;
    uint32_t frame = 0;
    for (char *cut = copy, *end = copy + strlen(list); cut; end = cut) {
        cut = memrchr(copy, ';', (size_t)(end - copy));
        const char *name = cut ? cut + 1 : copy;
        *end = '\0';
        if (sp_is_frame_name(name))
            frame = sp_frames_add_named(tree, frame, sp_names_add(&tree->recording->names, name));
    }
    free(copy);
    return frame;
}

void sp_frames_free(struct sp_frame_tree *tree)
{
    sp_map_clear(&tree->by_content);
    sp_map_clear(&tree->by_id);
    sp_map_clear(&tree->by_name);
    SP_VEC_FREE(&tree->depths);
    sp_text_free(&tree->scratch);
}
