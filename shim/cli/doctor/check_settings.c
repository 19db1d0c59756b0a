#include "cli/doctor/visit.h"

void sp_check_settings(struct sp_visit *visit, sp_remarks *remarks)
{
    sp_job_read(&visit->job, visit->invocation, remarks);
    if (remarks->count > 0)
        return;
    sp_words given = {0};
    SP_VEC_EACH (variable, &visit->job.variables) {
        if (*variable->value)
            sp_words_add(&given, sp_format("%s=%s", variable->name, sp_shown(variable->value)));
    }
    sp_remark(remarks, SP_GOOD, NULL, "%s",
              given.count > 0 ? sp_join(&given, " ") : "none are set");
}
