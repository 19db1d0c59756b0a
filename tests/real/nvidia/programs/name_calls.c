/*
 * name_calls CUPTI: has the library's reader take an API record for each call that this CUPTI can
 * name, and prints CUPTI's name, ours and our class for it.
 */
#include "client.h"
#include "collect/cupti_api.h"
#include "collect/cupti_records.h"
#include "trace/inbox.h"

/* Beyond the reader's own table, so that a CUPTI which outgrows it shows. */
#define MOST_IDS 8192

static const char *class_of(const struct sp_event *event)
{
    static const char *const classes[SP_OP_OTHER + 1] = {
        [SP_OP_KERNEL] = "kernel", [SP_OP_GRAPH] = "graph", [SP_OP_COPY] = "copy",
        [SP_OP_MEMSET] = "memset", [SP_OP_OTHER] = "other",
    };
    return classes[event->op] ? classes[event->op] : "unexpected";
}

static void name_calls(CUpti_CallbackDomain domain, CUpti_ActivityKind kind)
{
    for (uint32_t id = 1; id < MOST_IDS; id++) {
        const char *name = NULL;
        if (sp_cupti.GetCallbackName(domain, id, &name) != CUPTI_SUCCESS || !name)
            continue;
        CUpti_ActivityAPI record = {.kind = kind, .cbid = id, .start = 1, .end = 2};
        sp_cupti_records_read((uint8_t *)&record, sizeof record);
        struct sp_chunk *chunk = sp_inbox_take().first;
        if (chunk && chunk->count == 1)
            printf("%s\t%s\t%s\n", name, chunk->events[0].name, class_of(&chunk->events[0]));
        else
            printf("%s\t-\tdropped\n", name);
        free(chunk);
    }
}

int main(int count, char **arguments)
{
    if (count != 2)
        errx(EXIT_FAILURE, "usage: name_calls CUPTI");
    void *library = load(arguments[1]);
    sp_cupti.GetCallbackName = required(dlsym(library, "cuptiGetCallbackName"));
    sp_cupti.ActivityGetNextRecord = required(dlsym(library, "cuptiActivityGetNextRecord"));

    sp_cupti_records_prepare();
    name_calls(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_ACTIVITY_KIND_RUNTIME);
    name_calls(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_ACTIVITY_KIND_DRIVER);
    return EXIT_SUCCESS;
}
