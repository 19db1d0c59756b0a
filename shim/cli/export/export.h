/* The forms in which `stepprof export` writes recordings. Lack of memory ends the process. */
#ifndef SP_CLI_EXPORT_EXPORT_H
#define SP_CLI_EXPORT_EXPORT_H

#include "cli/outfile.h"
#include "trace/recording.h"

/* One output, of one or more recordings. */
struct sp_export {
    struct sp_outfile *out;
    struct sp_text text; /* not yet written */
    size_t added;        /* recordings before the one in hand */
    const char *file;    /* that one's name, if there are several; else NULL */
    uint64_t zero_ns;    /* the time that is written as 0 */
    void *state;         /* the exporter's own */
};

struct sp_exporter {
    /* It may reorder the spans. */
    void (*add)(struct sp_export *export, struct sp_recording *recording);
    void (*finish)(struct sp_export *export); /* may be NULL */
    bool needs_gpu_work;
};

extern const struct sp_exporter sp_export_events, sp_export_steps, sp_export_kernels;
extern const struct sp_exporter sp_export_folded, sp_export_pstats;

/* Between lines. */
static inline void sp_export_drain_if_long(struct sp_export *export)
{
    if (export->text.length >= 65536 || export->text.failed)
        sp_outfile_drain(export->out, &export->text);
}

#endif
