/*
 * Nothing holds the thread still. So its chain of frames is read before and after the frames are
 * named, and only the outer part that all readings share is believed.
 */
#include "collect/python_peek.h"

#include "collect/host_memory.h"
#include "collect/python_objects.h"
#include "trace/stacks.h"

#define DEEPEST 8192
#define MOST_SIGHTS 256
#define LONGEST_LINE_TABLE (256 << 10)
#define ATTEMPTS 8
/* In a loop of short calls, most readings of a chain are torn. */
#define TORN_READINGS 32
/* Frames further out do not come and go so fast, and cost more to reach again. */
#define DEEPEST_TEAR 64
/* A loop passes the same place again and again, so two readings may agree by chance. */
#define SECOND_LOOKS 16
#define LINKS_READ_AGAIN 64
/* Covers the fields that are read of a frame, a code object or a string, in every layout. */
#define HEADER_BYTES 256

struct link {
    uintptr_t frame, previous;
    uintptr_t code; /* 0 where C entered the interpreter */
    uintptr_t place;
    uint32_t copy;
    bool needs_caller;
};

/* Innermost first. */
struct chain {
    size_t depth;
    struct link links[DEEPEST];
};

enum naming {
    NAMED,
    HIDDEN,
    UNREADABLE
};

/* Too large for a stack. Only what a peek needs of them is ever touched. */
static struct sp_host_memory memory;
static struct chain before, after;
static uint8_t contents[LONGEST_LINE_TABLE];

static struct sp_python_interpreter python;

static bool fetch(uintptr_t address, void *out, size_t count)
{
    return address % sizeof(void *) == 0 && sp_host_memory_read(&memory, address, out, count);
}

static bool fetch_word(uintptr_t address, uintptr_t *word)
{
    return fetch(address, word, sizeof *word);
}

static bool fetch_object(uintptr_t address, const void *type, char *header, size_t count)
{
    return count <= HEADER_BYTES && fetch(address, header, count) &&
           sp_python_type_of(python.layout, header) == type;
}

/* Whether a chain that ends at this Python frame is likely to have been torn. */
static bool needs_caller(const char *frame)
{
    const struct sp_python_layout *at = python.layout;
    if (at->frame.owner == SP_PYTHON_ABSENT)
        return !sp_python_is_executing(at, frame);
    /* From 3.12, a whole chain ends where C entered the interpreter. */
    return at->minor >= 12 || frame[at->frame.owner] == SP_PYTHON_GENERATOR_OWNER;
}

static bool fetch_link(uintptr_t address, struct link *link)
{
    const struct sp_python_layout *at = python.layout;
    bool has_owner = at->frame.owner != SP_PYTHON_ABSENT;
    char frame[HEADER_BYTES];
    if (!fetch(address, frame, (has_owner ? at->frame.owner : at->frame.state) + 1U))
        return false;
    bool is_entry = sp_python_is_entry(at, frame);
    *link = (struct link){.frame = address, .previous = sp_word_at(frame, at->frame.previous)};
    if (is_entry)
        return true;
    link->code = (uintptr_t)sp_python_reference_at(frame, at->frame.code);
    link->place = sp_python_place_of(at, frame);
    link->copy = at->frame.copy == SP_PYTHON_ABSENT ? 0 : sp_int_at(frame, at->frame.copy);
    link->needs_caller = needs_caller(frame);
    return link->code != 0;
}

/* False if the state is no longer that thread's. */
static bool fetch_innermost(const void *thread, uintptr_t *frame)
{
    const struct sp_python_layout *at = python.layout;
    uintptr_t holder = sp_python_state_of(thread);
    uintptr_t id = 0;
    if (!fetch_word(holder + at->thread.id, &id) ||
        sp_python_handle(holder, id) != (uintptr_t)thread)
        return false;
    if (at->thread.cframe != SP_PYTHON_ABSENT && !fetch_word(holder + at->thread.cframe, &holder))
        return false;
    return fetch_word(holder + at->thread.frame, frame);
}

static bool fetch_links(const void *thread, struct chain *chain)
{
    uintptr_t frame = 0;
    chain->depth = 0;
    sp_host_memory_forget(&memory);
    if (!fetch_innermost(thread, &frame))
        return false;
    for (; frame; frame = chain->links[chain->depth++].previous) {
        bool is_loop = chain->depth > 0 && frame == chain->links[chain->depth / 2].frame;
        if (is_loop || chain->depth == DEEPEST || !fetch_link(frame, &chain->links[chain->depth]))
            return false;
    }
    return true;
}

/* A frame that returns or yields while it is being read loses its caller or its code: a tear. */
static bool fetch_chain(const void *thread, struct chain *chain)
{
    bool is_read = false;
    for (unsigned i = 0; i < TORN_READINGS; i++) {
        is_read = fetch_links(thread, chain);
        if (is_read && (chain->depth == 0 || !chain->links[chain->depth - 1].needs_caller))
            return true;
        if (!is_read && chain->depth > DEEPEST_TEAR)
            return false;
    }
    /* Only in 3.11 can such a chain be whole: C is running a generator. */
    return is_read && python.layout->minor == 11;
}

static const char *fetch_name(uintptr_t string)
{
    const struct sp_python_layout *at = python.layout;
    char header[HEADER_BYTES];
    if (!fetch_object(string, python.text_type, header, at->text.ascii_size))
        return NULL;
    struct sp_python_text text = sp_python_text_of(at, header);
    if (text.length > INT32_MAX || text.width > sizeof(uint32_t))
        return NULL;
    char name[SP_LONGEST_PYTHON_NAME];
    size_t skipped = text.length - SP_MIN(text.length, sizeof name);
    uintptr_t start = string + ((uintptr_t)text.data - (uintptr_t)header) + skipped * text.width;
    text = (struct sp_python_text){contents, text.length - skipped, text.width};
    if (!sp_host_memory_read(&memory, start, contents, text.length * text.width))
        return NULL;
    sp_python_to_utf8(text, name, sizeof name);
    return sp_stack_name(*name ? name : SP_PYTHON_UNNAMED);
}

/* In bytes. False if the place is not in that code. */
static bool fetch_offset(const struct link *link, const char *code, int64_t *offset)
{
    const struct sp_python_layout *at = python.layout;
    uintptr_t first = link->code + at->code_size;
    if (link->copy != 0) {
        uintptr_t list = sp_word_at(code, at->code.copies);
        if (!fetch_word(list + (1 + (uintptr_t)link->copy) * sizeof first, &first))
            return false;
    }
    *offset = sp_python_offset_of(at, link->place, first);
    /* A frame that has not started is one instruction, of two bytes, before its first. */
    return *offset >= -2 && (at->frame.owner == SP_PYTHON_ABSENT ||
                             *offset / 2 < (int64_t)sp_word_at(code, at->head + SP_PYTHON_LENGTH));
}

static bool fetch_line(const struct link *link, const char *code, uint32_t *line)
{
    const struct sp_python_layout *at = python.layout;
    uintptr_t bytes = sp_word_at(code, at->code.lines);
    size_t header_size = at->head + (size_t)SP_PYTHON_BYTES;
    char header[HEADER_BYTES];
    int64_t offset = 0;
    if (!fetch_offset(link, code, &offset) ||
        !fetch_object(bytes, python.bytes_type, header, header_size))
        return false;
    struct sp_line_table table = sp_python_line_table(at, code, header);
    table.bytes = contents;
    *line = 0;
    if (table.length > sizeof contents)
        return true;
    if (!fetch(bytes + header_size, contents, table.length))
        return false;
    *line = sp_line_at(table, offset);
    return true;
}

static enum naming name_link(const struct link *link, struct sp_python_sight *sight)
{
    const struct sp_python_layout *at = python.layout;
    char code[HEADER_BYTES];
    if (!link->code)
        return HIDDEN;
    if (!fetch_object(link->code, python.code_type, code, at->code_size))
        return UNREADABLE;
    if (sp_python_is_hidden(at, code))
        return HIDDEN;
    if (!fetch_line(link, code, &sight->line))
        return UNREADABLE;
    sight->function = fetch_name(sp_word_at(code, at->code.name));
    sight->file = sight->function ? fetch_name(sp_word_at(code, at->code.file)) : NULL;
    return sight->file ? NAMED : UNREADABLE;
}

/* Both ends of `before`, innermost first. */
struct named {
    size_t count;
    size_t readable_from; /* every link that was tried from here outwards could be read */
    size_t links[MOST_SIGHTS];
    struct sp_python_sight sights[MOST_SIGHTS];
};

static bool name_into(struct named *named, size_t slot, size_t link)
{
    enum naming naming = name_link(&before.links[link], &named->sights[slot]);
    named->links[slot] = link;
    if (naming == UNREADABLE)
        named->readable_from = SP_MAX(named->readable_from, link + 1);
    return naming == NAMED;
}

static void name_ends(struct named *named, size_t most)
{
    size_t inner = 0;
    named->count = named->readable_from = 0;
    for (; inner < before.depth && named->count < most - most / 2; inner++)
        named->count += name_into(named, named->count, inner);
    size_t slot = most;
    for (size_t outer = before.depth; outer > inner && slot > named->count; outer--)
        slot -= name_into(named, slot - 1, outer - 1);
    for (; slot < most; slot++, named->count++) {
        named->links[named->count] = named->links[slot];
        named->sights[named->count] = named->sights[slot];
    }
}

/*
 * The first link of `before` that may be believed, given a later reading of link `index`. A frame
 * that has moved on was still where it was first seen, but what it called is in doubt.
 */
static size_t believed_from(size_t index, const struct link *later)
{
    const struct link *link = &before.links[index];
    if (later->frame != link->frame || later->previous != link->previous ||
        later->code != link->code || later->copy != link->copy)
        return index + 1;
    return later->place == link->place ? 0 : index;
}

static size_t shared_from(void)
{
    size_t first = before.depth - SP_MIN(before.depth, after.depth);
    for (size_t i = first; i < before.depth; i++)
        first = SP_MAX(first, believed_from(i, &after.links[after.depth - (before.depth - i)]));
    return first;
}

/*
 * A frame that has just yielded or returned may have no caller, and looks like a whole stack. So
 * the shorter a chain is, the more often it must be found again.
 */
static size_t confirmed_from(const void *thread)
{
    size_t wanted = SP_MIN(1 + LINKS_READ_AGAIN / (before.depth + 1), SECOND_LOOKS);
    size_t first = 0;
    for (size_t failures = 0; wanted > 0 && first < before.depth;) {
        if (fetch_chain(thread, &after)) {
            size_t shared = shared_from();
            first = SP_MAX(first, shared);
            wanted--;
        } else if (++failures == ATTEMPTS) {
            return before.depth;
        }
    }
    return first;
}

/* Looks at the innermost frame and its caller until they have stayed for long enough. */
static size_t settled_from(size_t first)
{
    for (unsigned looks = 0; looks < SECOND_LOOKS && first < before.depth; looks++) {
        size_t was = first;
        sp_host_memory_forget(&memory);
        for (size_t i = was, seen = 0; i < before.depth && seen < 2; i++) {
            struct link later = {0};
            if (!before.links[i].code)
                continue;
            seen++;
            bool is_read = fetch_link(before.links[i].frame, &later);
            first = SP_MAX(first, is_read ? believed_from(i, &later) : i + 1);
        }
        if (first != was)
            looks = 0;
    }
    return first;
}

static size_t attempt(const void *thread, struct sp_python_sight *frames, size_t most)
{
    static struct named named;
    if (!fetch_chain(thread, &before))
        return 0;
    name_ends(&named, most);
    size_t first = settled_from(confirmed_from(thread));
    size_t count = 0;
    for (size_t i = 0; i < named.count && first >= named.readable_from; i++) {
        if (named.links[i] >= first)
            frames[count++] = named.sights[i];
    }
    return count;
}

size_t sp_python_peek(const void *thread, struct sp_python_sight *frames, size_t most)
{
    if (!thread || most == 0 || !sp_python_interpreter(&python) ||
        !sp_host_memory_open(&memory, python.data))
        return 0;
    size_t count = 0;
    for (unsigned i = 0; i < ATTEMPTS && count == 0; i++)
        count = attempt(thread, frames, SP_MIN(most, MOST_SIGHTS));
    sp_host_memory_close(&memory);
    return count;
}
