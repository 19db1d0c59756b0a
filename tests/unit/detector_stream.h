/* Reads a labelled call stream of tests/streams/ into signals. */
#ifndef DETECTOR_STREAM_H
#define DETECTOR_STREAM_H

#include "detector_program.h"

#include <zlib.h>

enum {
    MAX_STREAM_CALLS = 1 << 15,
    MAX_STREAM_KERNELS = 256,
    STREAM_COLUMNS = 13,
    FIRST_OTHER_THREAD = 3, /* after the main, autograd and noise threads */
};

struct call {
    struct sp_signal signal;
    bool begins_turn;
    enum sp_phase phase;
};

static struct {
    size_t count;
    struct call calls[MAX_STREAM_CALLS];
    struct sp_signal kernels[MAX_STREAM_KERNELS];
    struct call next;
    bool capturing;
} stream;

static inline unsigned column_number(const char *column, unsigned limit)
{
    unsigned long number = strtoul(column, NULL, 10);
    if (number >= limit)
        ck_abort_msg("%s is too large", column);
    return (unsigned)number;
}

static inline void read_label(const char *label, enum sp_turn_unit unit)
{
    if (strcmp(label, "end") == 0 ||
        (strstr(label, "sequence") != NULL) != (unit == SP_UNIT_SEQUENCE))
        return;
    stream.next.begins_turn = true;
    stream.next.phase = strstr(label, "eval") ? SP_PHASE_EVAL : SP_PHASE_LOOP;
    if (strstr(label, "train"))
        stream.next.phase = SP_PHASE_TRAIN;
}

static inline void read_call(char *const *columns)
{
    const char *api = columns[4];
    struct sp_signal signal = {.kind = SP_SIGNAL_SYNC_STREAM};
    stream.capturing = strstr(api, "Capture") ? strstr(api, "Begin") != NULL : stream.capturing;
    if (stream.capturing)
        return;
    if (strstr(api, "Launch"))
        signal = stream.kernels[column_number(columns[6], MAX_STREAM_KERNELS)];
    if (strstr(api, "GraphLaunch"))
        signal = (struct sp_signal){.kind = SP_SIGNAL_GRAPH, .id = signal.id};
    else if (strstr(api, "EndCapture"))
        signal.kind = SP_SIGNAL_CAPTURED;
    else if (strcmp(columns[10], "HtoD") == 0)
        signal.kind = SP_SIGNAL_UPLOAD;
    unsigned thread = column_number(columns[3], UINT8_MAX);
    signal.thread = thread < NOISE_THREAD ? thread : thread + FIRST_OTHER_THREAD;
    if (stream.count == MAX_STREAM_CALLS)
        ck_abort_msg("the stream is too long");
    stream.next.signal = signal;
    stream.calls[stream.count++] = stream.next;
    stream.next.begins_turn = false;
}

static inline void read_stream(const char *name, enum sp_turn_unit unit)
{
    static char line[8192];
    (void)snprintf(line, sizeof line, "tests/streams/%s.tsv.gz", name);
    gzFile file = gzopen(line, "r");
    ck_assert_msg(file, "%s cannot be read; run the test from the repository's root", line);
    stream.count = 0;
    stream.next = (struct call){0};
    while (gzgets(file, line, sizeof line)) {
        char *columns[STREAM_COLUMNS];
        char *rest = line;
        for (int i = 0; i < STREAM_COLUMNS; i++)
            columns[i] = rest ? strsep(&rest, "\t\n") : "";
        if (line[0] == 'K')
            stream.kernels[column_number(columns[1], MAX_STREAM_KERNELS)] =
                kernel_signal(columns[2], 0);
        else if (line[0] == 'S')
            read_label(columns[2], unit);
        else if (line[0] == 'C')
            read_call(columns);
    }
    gzclose(file);
}

#endif
