#include "trace/launcher.h"

#include "base/clock.h"
#include "base/env.h"
#include "base/proc.h"
#include "trace/ray.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Inherited, so that every descendant of the first armed process joins its run. */
#define STARTED_VARIABLE "STEPPROF_STARTED"
#define DIGITS "0123456789"
#define MOST_ANCESTORS 16

struct launcher {
    const char *name;
    const char *rank, *world_size, *local_size, *job;
    /* Under Slurm it starts other nodes' ranks, but not its own node's, in a step of their own. */
    bool straddles_steps;
};

/* Innermost first: torchrun under srun is one Slurm task with many ranks. */
static const struct launcher launchers[] = {
    {"torchrun", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "TORCHELASTIC_RUN_ID", false},
    {"mpi", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
     "PMIX_NAMESPACE", true},
    {"mpi", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", NULL, false},
    {"slurm", "SLURM_PROCID", "SLURM_NTASKS", NULL, NULL, false},
    {"mpi", "PMIX_RANK", NULL, NULL, "PMIX_NAMESPACE", false},
};

static const char *variable_of(const char *name, const char *allowed)
{
    const char *value = name ? sp_env_get(name) : NULL;
    return value && value[strspn(value, allowed)] == '\0' && strlen(value) < 20 ? value : NULL;
}

static bool read_number(const char *name, uint64_t *number)
{
    const char *value = variable_of(name, DIGITS);
    if (value)
        *number = strtoull(value, NULL, 10);
    return value != NULL;
}

static const struct launcher *find_launcher(void)
{
    /* Frameworks set RANK in their Ray workers. Any other rank there is that of the Ray node. */
    size_t count = sp_ray_job() ? 1 : SP_COUNT(launchers);
    for (size_t i = 0; i < count; i++) {
        if (variable_of(launchers[i].rank, DIGITS))
            return &launchers[i];
    }
    return NULL;
}

void sp_launcher_rank(uint64_t *rank, uint64_t *world_size)
{
    const struct launcher *launcher = find_launcher();
    if (launcher) {
        read_number(launcher->rank, rank);
        read_number(launcher->world_size, world_size);
    }
}

static bool spans_nodes(const struct launcher *launcher)
{
    uint64_t world = 0;
    uint64_t local = 0;
    return launcher && read_number(launcher->world_size, &world) &&
           read_number(launcher->local_size, &local) && world > local;
}

/* By hand, in UTC: gmtime() would load the time zone before the host has chosen one. */
static void add_date(struct sp_text *text, uint64_t seconds)
{
    static const unsigned month_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    unsigned day = (unsigned)(seconds / 86400);
    unsigned time = (unsigned)(seconds % 86400);
    unsigned year = 1970;
    unsigned month = 0;
    for (;;) {
        bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        unsigned length = month_days[month] + (month == 1 && leap);
        if (day < length)
            break;
        day -= length;
        month = (month + 1) % 12;
        year += month == 0;
    }
    sp_text_format(text, "%u%02u%02u-%02u%02u%02u", year, month + 1, day + 1, time / 3600,
                   time / 60 % 60, time % 60);
}

static bool is_rank(pid_t pid, const struct launcher *launcher)
{
    char prefix[64];
    struct sp_text variables = {0};
    (void)snprintf(prefix, sizeof prefix, "%s=", launcher->rank);
    sp_proc_read(&variables, pid, "environ");
    bool found = sp_proc_word(&variables, prefix) != NULL;
    sp_text_free(&variables);
    return found;
}

/* When only the ranks are armed, they share no armed ancestor, but they do share their launcher. */
static uint64_t start_second(const struct launcher *launcher)
{
    uint64_t ranks = 0;
    bool has_siblings = launcher && read_number(launcher->local_size, &ranks) && ranks > 1;
    pid_t pid = has_siblings ? getppid() : 0;
    for (int i = 0; i < MOST_ANCESTORS && pid > 0; i++) {
        bool is_launcher = !is_rank(pid, launcher);
        uint64_t started = 0;
        if (!sp_proc_origin(pid, &pid, &started))
            break;
        if (is_launcher)
            return started;
    }
    return sp_clock_to_unix(sp_now()) / SP_SECOND;
}

static void add_start(struct sp_text *name, const struct launcher *launcher)
{
    const char *inherited = variable_of(STARTED_VARIABLE, DIGITS "-");
    if (inherited) {
        sp_text_add(name, inherited);
        return;
    }
    size_t start = name->length;
    add_date(name, start_second(launcher));
    sp_env_set(STARTED_VARIABLE, sp_text_string(name) + start);
}

bool sp_launcher_name_run(struct sp_text *name)
{
    const struct launcher *launcher = find_launcher();
    const char *slurm_job = variable_of("SLURM_JOB_ID", DIGITS);
    const char *slurm_step = variable_of("SLURM_STEP_ID", DIGITS);
    bool spread = spans_nodes(launcher);
    /* On one node the start time is better, since a launcher's id may be used again. */
    const char *job = spread && launcher->job ? sp_env_get(launcher->job) : NULL;
    if (job && strcmp(job, "none") == 0)
        job = NULL;

    if (sp_ray_job()) {
        sp_text_add(name, sp_ray_job());
    } else if (slurm_job && slurm_step && !(job && launcher->straddles_steps)) {
        sp_text_format(name, "slurm-%s.%s", slurm_job, slurm_step);
    } else if (job) {
        sp_text_format(name, "%s-%.100s", launcher->name, job);
    } else {
        add_start(name, launcher);
        return !spread;
    }
    return true;
}
