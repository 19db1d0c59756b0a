#include "cli/doctor/driver.h"
#include "cli/doctor/visit.h"
#include "cli/paths.h"
#include "collect/cupti_api.h"
#include "collect/cupti_search.h"

#define REMEDY                                                                                  \
    "Name a CUPTI that matches the job's CUDA with --cupti; pip install nvidia-cuda-cupti has " \
    "one for CUDA 13, and nvidia-cuda-cupti-cu12 for 12. Without it, traces hold host calls only."

/* Where NVIDIA's wheels for CUDA 13 and 12 put it. */
static const char *const wheel_places[] = {"nvidia/cu[0-9]*/lib/libcupti.so.*",
                                           "nvidia/cuda_cupti/lib/libcupti.so.*"};

/* By the library's own search. */
void sp_probe_cupti(const struct sp_settings *settings)
{
    sp_probed_driver_load();
    sp_answer_doing("its loading");
    sp_cupti_search_prepare();
    struct sp_text problem = {0};
    void *library = sp_cupti_search(settings->cupti, &problem);
    const char *failure = sp_keep(&problem);
    if (library) {
        sp_answer("cupti", "%s", sp_path_of_handle(library));
        sp_answer_doing("cuptiGetVersion");
        failure = sp_cupti_load(settings->cupti);
    }
    if (failure)
        sp_answer("no-cupti", "%s", failure);
    else
        sp_answer("version", "%u", sp_cupti.version);
}

static struct sp_child probe(const struct sp_visit *visit, const char *chosen)
{
    sp_variables variables = {0};
    sp_variables_set(&variables, SP_SETTING_PREFIX "CUPTI", chosen ? chosen : "");
    return sp_visit_probe(visit, "cupti", &variables);
}

/* The library would not find these by itself, but a PyTorch or JAX beside them loads them. */
static bool probe_wheels(struct sp_visit *visit, struct sp_child *found)
{
    const sp_words *folders = sp_visit_package_folders(visit);
    SP_VEC_EACH (folder, folders) {
        for (size_t i = 0; i < SP_COUNT(wheel_places); i++) {
            const char *path = sp_first_match(*folder, wheel_places[i]);
            struct sp_child child = path ? probe(visit, path) : (struct sp_child){0};
            if (sp_child_answer(&child, "cupti")) {
                *found = child;
                return true;
            }
        }
    }
    return false;
}

void sp_check_cupti(struct sp_visit *visit, sp_remarks *remarks)
{
    const struct sp_settings *settings = &visit->job.settings;
    if (settings->tool != SP_TOOL_ID_cupti) {
        sp_remark(remarks, SP_SKIPPED, NULL, "the tool %s does not use it",
                  sp_tool_rows[settings->tool].name);
        return;
    }
    struct sp_child child = probe(visit, settings->cupti);
    bool is_in_wheel = !settings->cupti && !child.mishap && !sp_child_answer(&child, "cupti") &&
                       probe_wheels(visit, &child);
    const char *path = sp_child_answer(&child, "cupti");
    const char *absence = sp_child_answer(&child, "no-cupti");
    const char *version = sp_child_answer(&child, "version");
    if (absence) {
        /* Without the library's own, shorter remedy. */
        sp_remark(remarks, SP_BAD, REMEDY, "%.*s", (int)strcspn(absence, ";"), absence);
    } else if (child.mishap || !version || !path) {
        sp_remark(remarks, SP_BAD, visit->driver_works ? REMEDY : "Mend the driver first. " REMEDY,
                  "%s %s", path ? path : "the search for it",
                  child.mishap ? child.mishap : "ended the process that probed it");
    } else {
        sp_remark(remarks, SP_GOOD, NULL, "%s (API version %s)%s", path, version,
                  is_in_wheel ? ". Programs that use Python's CUDA packages find it there, and "
                                "others need --cupti"
                              : "");
        visit->cupti = path;
    }
}
