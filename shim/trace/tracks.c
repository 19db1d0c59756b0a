#include "trace/tracks.h"

#include "base/intervals.h"
#include "trace/json.h"

#include <inttypes.h>
#include <stdio.h>

/* Above every process and thread id that Linux can give. */
#define UNUSED_ID 5000000U
/* No thread has this id but the main one of process 1. */
#define FIRST_ID 1U
#define MOST_LANES 1000
#define MOST_TRACKS 16384

enum family {
    FAMILY_DEVICE,
    FAMILY_STEPS,
    FAMILY_SPANS,
    FAMILY_THREAD,
    FAMILY_STREAM,
    FAMILY_MEMORY
};

struct lane {
    uint32_t tid;
    struct sp_intervals used;
};

struct track {
    SP_VEC(struct lane) lanes;
};

/* What a track is; enough to name each of its lanes. */
struct subject {
    enum family family;
    uint32_t pid, id;
    const char *domain;
};

void sp_tracks_init(struct sp_tracks *tracks, struct sp_text *out, uint32_t pid)
{
    *tracks = (struct sp_tracks){out, pid, 0, SP_MAP_OF(struct track)};
}

void sp_tracks_free(struct sp_tracks *tracks)
{
    size_t cursor = 0;
    for (struct track *track; (track = sp_map_next(&tracks->tracks, &cursor));) {
        SP_VEC_EACH (lane, &track->lanes)
            sp_intervals_free(&lane->used);
        SP_VEC_FREE(&track->lanes);
    }
    sp_map_clear(&tracks->tracks);
}

static void announce(struct sp_text *out, const char *what, struct sp_row row, const char *name,
                     uint64_t order)
{
    static const char start[] = ",\n{\"ph\":\"M\",\"name\":\"%s_%s\",\"pid\":%" PRIu32
                                ",\"tid\":%" PRIu32 ",\"args\":{\"%s\":";
    sp_text_format(out, start, what, "name", row.pid, row.tid, "name");
    sp_text_json(out, name);
    sp_text_add(out, "}}");
    sp_text_format(out, start, what, "sort_index", row.pid, row.tid, "sort_index");
    sp_text_number(out, order);
    sp_text_add(out, "}}");
}

/* Without its id, which viewers add themselves. */
static void add_thread_name(struct sp_text *name, uint32_t thread)
{
    char path[64];
    char title[32];
    (void)snprintf(path, sizeof path, "/proc/self/task/%" PRIu32 "/comm", thread);
    FILE *file = fopen(path, "re");
    if (file && fgets(title, sizeof title, file))
        sp_text_bytes(name, title, strcspn(title, "\n"));
    else
        sp_text_add(name, "thread");
    if (file)
        (void)fclose(file);
}

static void announce_lane(struct sp_tracks *tracks, const struct subject *subject, uint32_t tid,
                          size_t lane)
{
    struct sp_text name = {0};
    if (subject->family == FAMILY_STREAM)
        sp_text_format(&name, "stream %" PRIu32, subject->id);
    else if (subject->family == FAMILY_THREAD)
        add_thread_name(&name, subject->id);
    else if (subject->family == FAMILY_MEMORY)
        sp_text_add(&name, "Memory");
    else
        sp_text_add(&name, subject->family == FAMILY_STEPS ? "Steps" : "NVTX ranges");
    if (subject->domain)
        sp_text_format(&name, " %" PRIu32 ": %s", subject->id, subject->domain);
    if (lane > 0)
        sp_text_format(&name, " (overlap %zu)", lane);

    /* Steps, free ranges, then threads or streams by id, each with its extra rows beneath it. */
    uint64_t order = subject->family + (uint64_t)subject->id * 16;
    order += SP_MIN(lane + (subject->domain != NULL), 15);
    announce(tracks->out, "thread", (struct sp_row){subject->pid, tid}, sp_text_string(&name),
             order);
    sp_text_free(&name);
}

static uint64_t key_of(const struct subject *subject)
{
    uint64_t owner = subject->domain ? sp_hash_number((uintptr_t)subject->domain) : subject->pid;
    return (owner & 0xfffffff) << 35 | (uint64_t)subject->family << 32 | subject->id;
}

static uint32_t tid_for(struct sp_tracks *tracks, const struct subject *subject, size_t lane)
{
    /* Perfetto ignores sort indices: it shows the main thread, then the other rows by id. */
    if (subject->family == FAMILY_STEPS && tracks->pid != FIRST_ID)
        return FIRST_ID;
    bool has_own_id = lane == 0 && !subject->domain &&
                      (subject->family == FAMILY_THREAD || subject->family == FAMILY_STREAM);
    return has_own_id ? subject->id : UNUSED_ID + tracks->spare_rows++;
}

/* An empty interval fits the first lane. */
static struct sp_row place(struct sp_tracks *tracks, const struct subject *subject, uint64_t start,
                           uint64_t end)
{
    /* For a program that makes streams or threads without end. Those in use are named again. */
    if (tracks->tracks.count >= MOST_TRACKS)
        sp_tracks_free(tracks);
    struct sp_row row = {subject->pid, subject->id};
    struct track *track = sp_map_put(&tracks->tracks, key_of(subject));
    for (size_t index = 0; track && index < MOST_LANES; index++) {
        if (index == track->lanes.count) {
            struct lane lane = {.tid = tid_for(tracks, subject, index)};
            if (!SP_VEC_PUSH(&track->lanes, lane))
                break;
            announce_lane(tracks, subject, lane.tid, index);
        }
        struct lane *lane = &track->lanes.items[index];
        row.tid = lane->tid;
        if (start == end)
            break;
        if (!sp_intervals_overlap(&lane->used, start, end)) {
            sp_intervals_add(&lane->used, start, end);
            break;
        }
    }
    return row;
}

struct sp_row sp_row_of_steps(struct sp_tracks *tracks)
{
    return place(tracks, &(struct subject){FAMILY_STEPS, tracks->pid, 0, NULL}, 0, 0);
}

struct sp_row sp_row_of_thread(struct sp_tracks *tracks, uint32_t thread, const char *domain)
{
    return place(tracks, &(struct subject){FAMILY_THREAD, tracks->pid, thread, domain}, 0, 0);
}

struct sp_row sp_row_of_span(struct sp_tracks *tracks, uint64_t start, uint64_t end)
{
    return place(tracks, &(struct subject){FAMILY_SPANS, tracks->pid, 0, NULL}, start, end);
}

struct sp_row sp_row_of_device(struct sp_tracks *tracks, uint32_t device)
{
    /* A GPU's pid is its number, as in Kineto, unless the host is pid 1 of a container. */
    uint32_t pid = device == tracks->pid ? UNUSED_ID + device : device;
    uint64_t device_key = key_of(&(struct subject){FAMILY_DEVICE, pid, 0, NULL});
    if (!sp_map_get(&tracks->tracks, device_key) && sp_map_put(&tracks->tracks, device_key)) {
        char name[32];
        (void)snprintf(name, sizeof name, "GPU %" PRIu32, device);
        announce(tracks->out, "process", (struct sp_row){pid, 0}, name, UNUSED_ID + device);
    }
    return (struct sp_row){pid, 0};
}

struct sp_row sp_row_of_memory(struct sp_tracks *tracks, uint32_t device)
{
    uint32_t pid = sp_row_of_device(tracks, device).pid;
    return place(tracks, &(struct subject){FAMILY_MEMORY, pid, 0, NULL}, 0, 0);
}

struct sp_row sp_row_of_stream(struct sp_tracks *tracks, uint32_t device, uint32_t stream,
                               uint64_t start, uint64_t end)
{
    uint32_t pid = sp_row_of_device(tracks, device).pid;
    return place(tracks, &(struct subject){FAMILY_STREAM, pid, stream, NULL}, start, end);
}
