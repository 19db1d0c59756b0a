#include "cli/batch.h"

#include "cli/message.h"
#include "settings/processes.h"

static void add_paths(sp_words *paths, const sp_input_files *files)
{
    SP_VEC_EACH (file, files)
        sp_words_add(paths, file->path);
}

void sp_batch_open(struct sp_batch *batch, const struct sp_invocation *invocation)
{
    struct sp_inputs inputs = sp_inputs_find(invocation, &invocation->operands);
    *batch = (struct sp_batch){.files = &sp_inputs_one_window(&inputs)->traces,
                               .has_failure = inputs.is_unread,
                               .ranks = inputs.ranks};
    add_paths(&batch->paths, &inputs.ledgers);
    add_paths(&batch->paths, &inputs.partials);
    SP_VEC_EACH (window, &inputs.windows)
        add_paths(&batch->paths, &window->traces);
    batch->meter =
        sp_meter_start(sp_format("%zu traces", batch->files->count), batch->files->count);
}

static bool load_if_chosen(struct sp_batch *batch)
{
    struct sp_recording *recording = &batch->recording;
    const char *error = sp_load(batch->file, recording, &batch->origin);
    if (error || recording->gaps)
        sp_meter_end(&batch->meter);
    if (error) {
        sp_say("%s", error);
        batch->has_failure = true;
        return false;
    }
    if (recording->rank == SP_NO_RANK)
        recording->rank = batch->file->rank;
    /* A process that was given no rank is rank 0, as it is to the library. */
    if (!sp_ranks_include(batch->ranks, recording->rank == SP_NO_RANK ? 0 : recording->rank))
        return false;
    if (recording->gaps)
        sp_warn("%s is partial: %s", sp_shown(batch->file->path),
                sp_shown(sp_names_text(&recording->names, recording->gaps)));
    return true;
}

bool sp_batch_next(struct sp_batch *batch)
{
    while (batch->next < batch->files->count) {
        sp_recording_free(&batch->recording);
        if (batch->files->count > 1)
            sp_meter_show(&batch->meter, batch->next);
        batch->file = &batch->files->items[batch->next++];
        if (load_if_chosen(batch)) {
            batch->loaded++;
            return true;
        }
    }
    sp_recording_free(&batch->recording);
    sp_meter_end(&batch->meter);
    if (batch->loaded == 0 && batch->has_failure)
        exit(SP_STATUS_FAILED);
    if (batch->loaded == 0)
        sp_fail("none of the traces is of a rank that --ranks names");
    return false;
}
