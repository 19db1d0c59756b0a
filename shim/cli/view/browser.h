/* Opens a file in the user's browser. */
#ifndef SP_CLI_VIEW_BROWSER_H
#define SP_CLI_VIEW_BROWSER_H

#include <stdbool.h>

bool sp_has_display(void);
/* Tries each command in BROWSER, then the desktop's own. It says which of them failed. */
bool sp_browser_open(const char *path);

#endif
