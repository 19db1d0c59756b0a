#include "cli/doctor/visit.h"
#include "cli/job/output_folder.h"

void sp_check_output(struct sp_visit *visit, sp_remarks *remarks)
{
    sp_output_folder_check(&visit->job.settings, SP_BAD, remarks);
}
