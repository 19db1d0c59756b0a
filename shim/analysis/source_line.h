/* A line of the running program. */
#ifndef SP_ANALYSIS_SOURCE_LINE_H
#define SP_ANALYSIS_SOURCE_LINE_H

#include "base/text.h"

/* The names are from sp_stack_name(), so equal texts are equal pointers. All zeros is unknown. */
struct sp_source_line {
    const char *function, *file;
    uint32_t line;
};

static inline bool sp_source_lines_equal(struct sp_source_line a, struct sp_source_line b)
{
    return a.file == b.file && a.line == b.line;
}

/* The one to show for a number of trace/stacks.h. */
struct sp_source_line sp_source_line_of(uint32_t stack);

/* " at train.py:88", with `word` for "at"; nothing if it is unknown. */
void sp_text_source_line(struct sp_text *text, const char *word, struct sp_source_line line);

void sp_source_line_json(struct sp_text *json, struct sp_source_line line);
/* A member, as trace/json.h writes them; nothing if it is unknown. */
void sp_json_source_line(struct sp_text *json, const char *key, struct sp_source_line line);

#endif
