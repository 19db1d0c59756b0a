#include "cli/merge/clocks.h"

#include "base/clock.h"
#include "base/order.h"
#include "cli/launches.h"
#include "cli/message.h"

#include <inttypes.h>
#include <strings.h>

#define FEWEST_MATCHES 3
/* Ends that scatter more, and by more than this part of a collective, are of different groups. */
#define MOST_SPREAD_NS 100000
#define SPREAD_PER_LENGTH 20
/* One collective's ends were up to 7 us apart on eight GPUs with one clock. */
#define LEAST_OFFSET_NS 20000
#define MOST_LINES 16

static bool ends_together(const char *name)
{
    return strncasecmp(name, "nccl", strlen("nccl")) == 0 &&
           (strstr(name, "AllReduce") || strstr(name, "AllGather") ||
            strstr(name, "ReduceScatter"));
}

static int by_series_and_end(const void *left, const void *right)
{
    const struct sp_collective *a = left;
    const struct sp_collective *b = right;
    if (a->series != b->series)
        return a->series < b->series ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

sp_collectives sp_collectives_of(const struct sp_recording *recording)
{
    sp_collectives found = {0};
    struct sp_launches launches = sp_launches_of(recording);
    SP_VEC_EACH (span, &recording->spans) {
        const char *name = sp_names_text(&recording->names, span->name);
        if (span->kind != SP_SPAN_KERNEL || !ends_together(name))
            continue;
        const struct sp_recorded_step *step = sp_launches_step(&launches, span);
        struct sp_collective collective = {sp_hash_text(name) + (step ? step->number : 0),
                                           span->end, span->end - span->start};
        if ((step || recording->steps.count == 0) && !SP_VEC_PUSH(&found, collective))
            sp_out_of_memory();
    }
    sp_map_clear(&launches.calls);
    if (found.count > 0)
        qsort(found.items, found.count, sizeof *found.items, by_series_and_end);
    return found;
}

static size_t series_length(const sp_collectives *all, size_t first)
{
    size_t length = 1;
    while (first + length < all->count &&
           all->items[first + length].series == all->items[first].series)
        length++;
    return length;
}

static int64_t upper_median(int64_t *numbers, size_t count)
{
    sp_sort_signed(numbers, count);
    return numbers[count / 2];
}

struct sp_agreement sp_collectives_compare(const sp_collectives *first, const sp_collectives *own)
{
    int64_t *offsets = calloc(2 * own->count + 1, sizeof *offsets);
    if (!offsets)
        sp_out_of_memory();
    int64_t *lengths = offsets + own->count;
    size_t matches = 0;
    for (size_t i = 0, j = 0; i < first->count && j < own->count;) {
        const struct sp_collective *a = &first->items[i];
        const struct sp_collective *b = &own->items[j];
        size_t a_count = a->series <= b->series ? series_length(first, i) : 0;
        size_t b_count = b->series <= a->series ? series_length(own, j) : 0;
        /* If the counts differ, it is not known which is which. */
        for (size_t k = 0; a_count == b_count && k < a_count; k++, matches++) {
            offsets[matches] = (int64_t)a[k].end - (int64_t)b[k].end;
            lengths[matches] = (int64_t)SP_MIN(a[k].length, b[k].length);
        }
        i += a_count;
        j += b_count;
    }
    struct sp_agreement agreement = {.matches = matches};
    if (matches > 0) {
        agreement.offset_ns = upper_median(offsets, matches);
        for (size_t i = 0; i < matches; i++)
            offsets[i] = llabs(offsets[i] - agreement.offset_ns);
        agreement.spread_ns = (uint64_t)upper_median(offsets, matches);
        uint64_t allowed = (uint64_t)upper_median(lengths, matches) / SPREAD_PER_LENGTH;
        agreement.is_close =
            matches >= FEWEST_MATCHES && agreement.spread_ns <= SP_MAX(allowed, MOST_SPREAD_NS);
    }
    free(offsets);
    return agreement;
}

static void align_alone(struct sp_member *member, const struct sp_member *first,
                        enum sp_align_by method)
{
    const struct sp_agreement *agreement = &member->agreement;
    bool shares_clock = member->has_clock == first->has_clock;
    bool is_noise =
        (uint64_t)llabs(agreement->offset_ns) <= SP_MAX(LEAST_OFFSET_NS, 3 * agreement->spread_ns);
    if (method != SP_ALIGN_CLOCK && agreement->is_close) {
        member->alignment = SP_ALIGNED_BY_COLLECTIVES;
        member->offset_ns = is_noise ? 0 : agreement->offset_ns;
    } else if (!shares_clock) {
        member->alignment = SP_ALIGNED_BY_START;
        member->offset_ns = (int64_t)first->start_ns - (int64_t)member->start_ns;
    }
}

/* The trace that sets its host's clock: the first of all, or else the first that could. */
static const struct sp_member *timekeeper(const sp_members *members, const char *host)
{
    SP_VEC_EACH (member, members) {
        if ((member == members->items || member->alignment == SP_ALIGNED_BY_COLLECTIVES) &&
            member->has_clock && strcmp(member->host, host) == 0)
            return member;
    }
    return NULL;
}

void sp_members_align(sp_members *members, enum sp_align_by method)
{
    for (size_t i = 1; i < members->count; i++)
        align_alone(&members->items[i], members->items, method);
    SP_VEC_EACH (member, members) {
        bool follows_host = method == SP_ALIGN_AUTO && *member->host && member->has_clock;
        const struct sp_member *keeper = follows_host ? timekeeper(members, member->host) : NULL;
        if (keeper && keeper != member) {
            member->alignment = keeper == members->items ? SP_ALIGNED_BY_CLOCK : SP_ALIGNED_BY_HOST;
            member->offset_ns = keeper->offset_ns;
        }
    }
}

static const char *duration(uint64_t ns)
{
    struct sp_text text = {0};
    sp_text_duration(&text, ns);
    return sp_keep(&text);
}

static void explain_move(const struct sp_member *member)
{
    const struct sp_agreement *agreement = &member->agreement;
    const char *title = sp_shown(member->title);
    if (member->alignment == SP_ALIGNED_BY_START) {
        sp_warn("%s shares no clock with the first trace, so they are shown as starting together",
                title);
        return;
    }
    const char *cause = member->alignment == SP_ALIGNED_BY_HOST
                            ? sp_format("with the other ranks on %s", sp_shown(member->host))
                            : sp_format("by the ends of %" PRIu64 " collectives (spread %s)",
                                        agreement->matches, duration(agreement->spread_ns));
    sp_say("%s is moved %s %s, %s", title, duration((uint64_t)llabs(member->offset_ns)),
           member->offset_ns < 0 ? "earlier" : "later", cause);
}

void sp_members_explain(const sp_members *members, enum sp_align_by method)
{
    const struct sp_member *first = members->items;
    size_t moved = 0;
    size_t confirmed = 0;
    size_t on_first_host = 0;
    for (const struct sp_member *member = first + 1; member < first + members->count; member++) {
        if (member->offset_ns != 0 && moved++ < MOST_LINES)
            explain_move(member);
        else if (member->offset_ns == 0 && member->alignment != SP_ALIGNED_BY_CLOCK)
            confirmed++;
        else if (member->offset_ns == 0 && *member->host && strcmp(member->host, first->host) == 0)
            on_first_host++;
    }
    size_t others = members->count - 1;
    size_t unchecked = others - moved - confirmed - on_first_host;
    const char *title = sp_shown(first->title);
    if (moved > MOST_LINES)
        sp_say("%zu more are moved: see stepprofMerge in the file", moved - MOST_LINES);
    if (on_first_host > 0)
        sp_say("not moved, since they share a host with %s: %zu of the other %zu", title,
               on_first_host, others);
    if (confirmed > 0)
        sp_say("not moved, since their collectives end with those of %s: %zu of the other %zu",
               title, confirmed, others);
    if (unchecked > 0)
        sp_say("aligned by their hosts' clocks alone%s: %zu of the other %zu",
               method == SP_ALIGN_CLOCK
                   ? ""
                   : sp_format(", since too few collectives agree with those of %s", title),
               unchecked, others);
}
