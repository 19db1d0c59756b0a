#include "cli/doctor/driver.h"
#include "cli/doctor/visit.h"

#define OLDEST_VERSION 12000
#define ASK_THE_DRIVER "See whether nvidia-smi works, and what dmesg says of the driver."
#define GET_A_GPU \
    "Run this on a node with a GPU: under Slurm with --gpus, and in Docker with --gpus all."

static const struct {
    CUresult error;
    const char *remedy;
} remedies[] = {
    {CUDA_ERROR_NO_DEVICE, GET_A_GPU},
    {CUDA_ERROR_STUB_LIBRARY, "That is the toolkit's stub: take its folder off LD_LIBRARY_PATH."},
    {CUDA_ERROR_SYSTEM_NOT_READY, "Start nvidia-fabricmanager, at the driver's own version."},
    {CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
     "The library and the kernel module differ. Reboot if the driver was upgraded, and take any "
     "other libcuda off LD_LIBRARY_PATH."},
    {CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE,
     "This GPU cannot use the cuda-compat package: take its folder off LD_LIBRARY_PATH."},
};

static const char *remedy_for(long error)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && (error == CUDA_ERROR_NO_DEVICE || error == CUDA_ERROR_INVALID_DEVICE))
        return sp_format("CUDA_VISIBLE_DEVICES='%s' may be hiding it. " GET_A_GPU,
                         sp_shown(visible));
    for (size_t i = 0; i < SP_COUNT(remedies); i++) {
        if (remedies[i].error == error)
            return remedies[i].remedy;
    }
    return ASK_THE_DRIVER;
}

void sp_probe_driver(const struct sp_settings *settings)
{
    (void)settings;
    int version = 0;
    int count = 0;
    CUdevice device = 0;
    char name[128] = "";
    if (!sp_probed_driver_load() || !SP_DRIVER_CALL(cuDriverGetVersion, &version))
        return;
    sp_answer("version", "%d", version);
    if (SP_DRIVER_CALL(cuInit, 0) && SP_DRIVER_CALL(cuDeviceGetCount, &count) &&
        SP_DRIVER_CALL(cuDeviceGet, &device, 0) &&
        SP_DRIVER_CALL(cuDeviceGetName, name, sizeof name - 1, device))
        sp_answer("devices", "%d GPU%s: %s%s", count, count == 1 ? "" : "s", name,
                  count == 1 ? "" : " is the first");
}

void sp_check_driver(struct sp_visit *visit, sp_remarks *remarks)
{
    struct sp_child child = sp_visit_probe(visit, "driver", &(sp_variables){0});
    const char *absence = sp_child_answer(&child, "no-driver");
    const char *path = sp_child_answer(&child, "driver");
    const char *failure = sp_child_answer(&child, "failed");
    const char *devices = sp_child_answer(&child, "devices");
    long version = sp_child_number(&child, "version");
    const char *driver = path ? path : "the driver";
    if (version > 0)
        driver = sp_format("%s (CUDA %ld.%ld)", driver, version / 1000, version % 1000 / 10);

    if (absence) {
        sp_remark(remarks, SP_BAD, "Install NVIDIA's driver. " GET_A_GPU,
                  "no driver can be loaded: %s", absence);
    } else if (version > 0 && version < OLDEST_VERSION) {
        sp_remark(remarks, SP_BAD, "Upgrade the driver to release 525 or newer.",
                  "%s is too old: stepprof needs CUDA 12 or newer", driver);
    } else if (failure) {
        sp_remark(remarks, SP_BAD, remedy_for(sp_child_number(&child, "error")), "%s: %s", driver,
                  failure);
    } else if (child.mishap || !devices) {
        sp_remark(remarks, SP_BAD, ASK_THE_DRIVER " If it is only slow, raise --timeout.", "%s %s",
                  driver, child.mishap ? child.mishap : "ended the process that probed it");
    } else {
        sp_remark(remarks, SP_GOOD, NULL, "%s, with %s", driver, devices);
        visit->driver_works = true;
    }
}
