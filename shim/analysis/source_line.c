#include "analysis/source_line.h"

#include "trace/json.h"
#include "trace/stacks.h"

#include <inttypes.h>

#define FILE_COLUMNS 60

struct sp_source_line sp_source_line_of(uint32_t stack)
{
    const struct sp_stack *shown = stack ? sp_stack_at(sp_stack_at(stack)->shown) : NULL;
    if (!shown || !*shown->file)
        return (struct sp_source_line){0};
    return (struct sp_source_line){shown->function, shown->file, shown->line};
}

void sp_text_source_line(struct sp_text *text, const char *word, struct sp_source_line line)
{
    if (!line.file)
        return;
    const char *slash = strrchr(line.file, '/');
    sp_text_format(text, " %s ", word);
    sp_text_excerpt(text, slash ? slash + 1 : line.file, FILE_COLUMNS);
    if (line.line)
        sp_text_format(text, ":%" PRIu32, line.line);
}

void sp_source_line_json(struct sp_text *json, struct sp_source_line line)
{
    sp_text_add(json, "{\"file\":");
    sp_text_json(json, line.file);
    sp_json_number(json, "line", line.line);
    sp_json_string(json, "function", line.function);
    sp_text_add(json, "}");
}

void sp_json_source_line(struct sp_text *json, const char *key, struct sp_source_line line)
{
    if (!line.file)
        return;
    sp_json_key(json, key);
    sp_source_line_json(json, line);
}
