/* The end of a trace's text, after its last event. */
#ifndef SP_TRACE_CLOSING_H
#define SP_TRACE_CLOSING_H

#include "base/text.h"
#include "base/version.h"

/* `members` (see trace/json.h) go into the "stepprof" object. */
static inline void sp_trace_add_closing(struct sp_text *text, const char *members)
{
    sp_text_format(text, "\n],\n\"stepprof\":{\"format\":%d,\"version\":\"" SP_VERSION "\"%s}}\n",
                   SP_FORMAT, members);
}

#endif
