/* Input: an environment; titles, up to an empty one; a value of WORKERS; the command line. */
#include "trace/ray.c" // NOLINT(bugprone-suspicious-include): each input starts a new process

#include "support/files.h"
#include "support/fuzz.h"
#include "support/unicode.h"
#include "support/variables.h"
#include "window/admission.h"
#include "window/state.h"

static void start_process(void)
{
    sp_text_free(&output);
    sp_text_free(&job);
    worker = 0;
    actor = (struct sp_ray_actor){0};
    has_actor = false;
    sp_ray_configure();
    REQUIRE(!sp_ray_output() == !sp_ray_job());
}

/* Between calls, Ray's title is the constructor's without the actor's name and the method. */
static void check_idle_title(const char *constructor)
{
    char *title = NULL;
    const char *call = NULL;
    int length = (int)(strlen(constructor) - strlen(".__init__"));
    REQUIRE(asprintf(&title, "ray::%.*s", length, constructor) > 0);
    REQUIRE(strchr(title, '.') || sp_ray_take_title(title, &call) == SP_RAY_CALL_ENDED);
    free(title);
}

static void take_title(const char *title)
{
    const char *call = NULL;
    bool was_actor = sp_ray_actor();
    struct sp_ray_actor before = actor;
    enum sp_ray_news news = sp_ray_take_title(title, &call);
    REQUIRE((news == SP_RAY_NOTHING) == (!worker || strncmp(title, "ray::", 5) != 0));
    REQUIRE(news != SP_RAY_CALL_BEGAN || (call > title && call <= title + strlen(title)));
    if (was_actor)
        REQUIRE(memcmp(&before, sp_ray_actor(), sizeof before) == 0);
    else if (sp_ray_actor())
        check_idle_title(call);
}

static void check_admission(char *workers)
{
    sp_config.workers = sp_config.given[SP_SETTING_WORKERS] = workers;
    const char *refusal = sp_admission_by_worker();
    REQUIRE(!refusal || fuzz_is_printable(refusal, ""));
}

/* A worker's child has a command line of its own, and inherits the variables. */
static void check_child(void)
{
    struct sp_ray_actor parents = actor;
    char *parents_output = strdup(sp_ray_output());
    fuzz_remove_files();
    fuzz_file("/proc/*/cmdline", "python", strlen("python"));
    start_process();
    REQUIRE(same(sp_ray_output(), parents_output));
    REQUIRE(same(actor.class_name, parents.class_name) && same(actor.name, parents.name));
    free(parents_output);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    fuzz_set_variables(fuzz_environment(&input, ""));
    char **titles = fuzz_environment(&input, "ray::");
    char *workers = fuzz_string(&input);
    fuzz_file("/proc/*/cmdline", input.data, input.size);

    start_process();
    for (; *titles; titles++)
        take_title(*titles);
    check_admission(workers);
    if (worker)
        check_child();
    fuzz_remove_files();
    fuzz_free_strings();
    return 0;
}
