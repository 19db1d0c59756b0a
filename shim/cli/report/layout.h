/* Text for a terminal of 80 columns. Whatever bytes these are given come out harmless. */
#ifndef SP_CLI_REPORT_LAYOUT_H
#define SP_CLI_REPORT_LAYOUT_H

#include "cli/report/figures.h"

/* `label`, then `text` from the column after it, broken into lines that fit. */
void sp_layout_paragraph(struct sp_text *out, const char *label, const char *text);
/* After an empty line. */
void sp_layout_heading(struct sp_text *out, const char *text);
/* Ends the line with as much of `name` as fits. */
void sp_layout_name(struct sp_text *out, const char *name);
/* The same for a table's row. Of a kernel, the function's name comes first. */
void sp_layout_row_name(struct sp_text *out, enum sp_table_id table, const char *name,
                        const char *where);

#endif
