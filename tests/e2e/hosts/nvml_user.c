/* A host that uses NVML itself, around a window over steps 4 and 5. */
#include "steps.h"

#define UNINITIALISED 1
#define CHILD_SECONDS 20

static int (*initialise)(void), (*shut_down)(void), (*count_devices)(unsigned *);

static void load_nvml(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    REQUIRE(library != NULL);
    initialise = (int (*)(void))dlsym(library, "nvmlInit_v2");
    shut_down = (int (*)(void))dlsym(library, "nvmlShutdown");
    count_devices = (int (*)(unsigned *))dlsym(library, "nvmlDeviceGetCount_v2");
}

static int ask(void)
{
    unsigned count = 0;
    return count_devices(&count);
}

static void throughout(void)
{
    REQUIRE(initialise() == 0);
    step_through(4);
    await_file("go");
    step_through(7);
    await_trace();
    await_file("end");
    REQUIRE(ask() == 0 && shut_down() == 0);
}

/* NVML allows more shutdowns than starts. */
static void shuts_down_too_often(void)
{
    step_through(4);
    await_file("go");
    while (shut_down() != UNINITIALISED) {
    }
    step_through(7);
    await_trace();
}

static void forks(void)
{
    step_through(4);
    while (access("go", F_OK) != 0) {
        pid_t child = fork();
        if (child == 0) {
            alarm(CHILD_SECONDS);
            _exit(initialise() || ask());
        }
        REQUIRE(status_of(child) == 0);
    }
    step_through(7);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        {"throughout", throughout},
        {"shuts-down-too-often", shuts_down_too_often},
        {"forks", forks},
    };
    (void)count;
    load_nvml();
    start_cuda();
    return run_scenario(scenarios, COUNT(scenarios), arguments[1]);
}
