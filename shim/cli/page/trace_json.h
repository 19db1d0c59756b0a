/* What the page needs of one trace. data.d.ts gives the shapes. */
#ifndef SP_CLI_PAGE_TRACE_JSON_H
#define SP_CLI_PAGE_TRACE_JSON_H

#include "base/text.h"
#include "trace/recording.h"

/* Of a name. C++ kernels have longer ones, but nobody reads on. */
#define SP_PAGE_NAME_BYTES 2048

enum sp_look {
#define SP_LOOK(id, colour, label) SP_LOOK_##id,
#include "cli/page/looks.def"
};

enum sp_look sp_look_of(enum sp_span_kind kind, const char *name);
const char *sp_look_colour(enum sp_look look);
/* A JSON string. */
void sp_page_add_name(struct sp_text *out, const char *name);

/* Beyond `most_spans` it keeps the first steps, and says so. Returns how many spans it added. */
size_t sp_timeline_json(const struct sp_recording *recording, size_t most_spans,
                        struct sp_text *out);
void sp_flame_json(const struct sp_recording *recording, struct sp_text *out);

#endif
