#include "lookups.h"

#include "symbols.h"

#include <cudaTypedefs.h>
#include <stdio.h>
#include <string.h>

/* Not taken from stepprof's own table, so that a row missing there is noticed. */
static const struct {
    const char *name;
    int since;
} functions[] = {
    {"cuLaunchKernel", 4000},
    {"cuLaunchKernelEx", 11060},
    {"cuLaunchCooperativeKernel", 9000},
    {"cuGraphLaunch", 10000},
    {"cuCtxSynchronize", 2000},
    {"cuStreamSynchronize", 2000},
    {"cuEventSynchronize", 2000},
    {"cuMemcpyDtoH", 3020},
    {"cuMemcpyDtoHAsync", 3020},
    {"cuMemcpyHtoDAsync", 3020},
    {"cuStreamBeginCapture", 10000},
    {"cuStreamEndCapture", 10000},
    {"cuGetProcAddress", 11030},
};

static PFN_cuGetProcAddress_v11030 first_resolver;
static PFN_cuGetProcAddress_v12000 second_resolver;

/* Versions go 12000, 12010, ... 12090, 13000. */
static int next_version(int version)
{
    return version % 1000 < 90 ? version + 10 : (version / 1000 + 1) * 1000;
}

static void require_owner(const void *function, const char *name, int version, int flags)
{
    const char *owner = getenv("PROFILE_STEP_RANGE") ? "libstepprof" : "libcuda";
    Dl_info found;
    const char *file = dladdr(function, &found) ? basename(found.dli_fname) : "no library";

    if (strncmp(file, owner, strlen(owner)) != 0)
        errx(EXIT_FAILURE, "%s at version %d with flags %d is in %s, not %s", name, version, flags,
             file, owner);
}

/* Returns how many pointers the driver gave. */
static int verify_version(const char *name, int version)
{
    int count = 0;

    for (int flags = CU_GET_PROC_ADDRESS_DEFAULT;
         flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM; flags++) {
        void *found[2] = {0};
        CUdriverProcAddressQueryResult status;
        CUresult results[] = {first_resolver(name, &found[0], version, flags),
                              second_resolver(name, &found[1], version, flags, &status)};
        for (size_t i = 0; i < sizeof found / sizeof *found; i++) {
            if (results[i] != CUDA_SUCCESS || !found[i])
                continue;
            require_owner(found[i], name, version, flags);
            count++;
        }
    }
    return count;
}

void lookups_verify(void)
{
    void *driver = required(dlopen("libcuda.so.1", RTLD_NOW));
    PFN_cuDriverGetVersion_v2020 get_version = required(dlsym(driver, "cuDriverGetVersion"));
    int newest;

    first_resolver = required(dlsym(driver, "cuGetProcAddress"));
    second_resolver = required(dlsym(driver, "cuGetProcAddress_v2"));
    if (get_version(&newest) != CUDA_SUCCESS)
        errx(EXIT_FAILURE, "cuDriverGetVersion failed");
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        int count = 0;
        for (int version = functions[i].since; version <= newest; version = next_version(version))
            count += verify_version(functions[i].name, version);
        if (count == 0)
            errx(EXIT_FAILURE, "cuGetProcAddress never gave %s", functions[i].name);
        printf("%d pointers to %s\n", count, functions[i].name);
    }
}
