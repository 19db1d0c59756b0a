/* One run of doctor: what its checks are given, and what they have learnt. */
#ifndef SP_CLI_DOCTOR_VISIT_H
#define SP_CLI_DOCTOR_VISIT_H

#include "cli/doctor/child.h"
#include "cli/job/job.h"

struct sp_visit {
    const struct sp_invocation *invocation;
    uint64_t timeout_seconds;

    struct sp_job job;
    const char *library; /* NULL unless it can be preloaded */
    bool driver_works;
    const char *cupti; /* the file that loaded; NULL if none did, or it cannot be used */

    bool python_was_asked;
    sp_words package_folders;
};

/* Each adds at least one remark. */
#define SP_CHECK(name, label) void sp_check_##name(struct sp_visit *visit, sp_remarks *remarks);
#include "cli/doctor/checks.def"

#define SP_PROBE(name) void sp_probe_##name(const struct sp_settings *settings);
#include "cli/doctor/probes.def"

/* Runs it with the user's other preloads, none of the user's settings, and then `variables`. */
struct sp_child sp_visit_probe(const struct sp_visit *visit, const char *probe,
                               const sp_variables *variables);

/* Where the Python on PATH looks for packages. */
const sp_words *sp_visit_package_folders(struct sp_visit *visit);

#endif
