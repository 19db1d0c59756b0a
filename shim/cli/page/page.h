/* The report as one HTML file. The scripts beside this header draw it from embedded JSON. */
#ifndef SP_CLI_PAGE_PAGE_H
#define SP_CLI_PAGE_PAGE_H

#include "cli/outfile.h"
#include "cli/report/report.h"

/* How page.html starts. */
#define SP_PAGE_SIGNATURE "<!DOCTYPE html><!-- stepprof report -->"
/* How many of the latest windows are worth detailing for the page's menu. */
#define SP_PAGE_WINDOWS 12

/* It reads a few of the traces again. The caller opens and closes `out`. */
void sp_page_write(const struct sp_report *report, struct sp_outfile *out);

#endif
