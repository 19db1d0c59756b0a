/* What each value of TOOL does at a window. settings/tools.def lists them. */
#ifndef SP_COLLECT_TOOL_H
#define SP_COLLECT_TOOL_H

#include "settings/settings.h"

/*
 * A source of GPU records, which it adds to the inbox. For the control thread alone, which starts
 * and stops it only while no stream capture is open. A failure is an interned string; success,
 * NULL.
 */
struct sp_recorder {
    /* At load, before threads exist. */
    void (*configure)(void);
    /* After a failure nothing is left on. */
    const char *(*start)(const struct sp_settings *settings);
    /* Asks for the records that are finished. It never waits for the GPU. */
    const char *(*poll)(void);
    /* Also takes the unfinished records, which arrive untimed. */
    void (*stop)(void);
    /* Only takes the records: for a process that is ending in the middle of a capture. */
    void (*salvage)(void);
    /* Whether the records of every buffer that had been issued by then are in the inbox. */
    uint64_t (*buffers_issued)(void);
    bool (*buffers_returned)(uint64_t issued);
};

/*
 * A program that records by itself, between our cuProfilerStart and cuProfilerStop. One thread at a
 * time calls these, and any may be NULL.
 */
struct sp_gated_tool {
    const char *usage; /* the command that makes it obey */
    bool (*is_absent)(void);
    /* Once, before the functions below. */
    void (*prepare)(void);
    /* Each ends what it showed before. Step 0 is none. */
    void (*show_window)(bool open);
    void (*show_step)(enum sp_phase phase, uint64_t step);
};

struct sp_tool {
    const struct sp_recorder *recorder; /* without one, a trace holds what the hooks saw */
    const struct sp_gated_tool *gated;  /* if its role is SP_TOOL_IS_GATED */
};

const struct sp_tool *sp_tool(const struct sp_settings *settings);

#endif
