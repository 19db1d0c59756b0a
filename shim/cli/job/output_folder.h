#ifndef SP_CLI_JOB_OUTPUT_FOLDER_H
#define SP_CLI_JOB_OUTPUT_FOLDER_H

#include "cli/remarks.h"
#include "settings/settings.h"

/* Finds whether the library could write there, and leaves nothing behind. */
void sp_output_folder_check(const struct sp_settings *settings, enum sp_verdict if_unwritable,
                            sp_remarks *remarks);

#endif
