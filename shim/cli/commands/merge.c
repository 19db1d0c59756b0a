#include "cli/arguments.h"
#include "cli/batch.h"
#include "cli/launches.h"
#include "cli/merge/clocks.h"
#include "cli/merge/merged.h"
#include "cli/message.h"
#include "cli/paths.h"

#include <inttypes.h>
#include <sys/stat.h>

/* Perfetto needs a few times a trace's size in memory, and a browser's tab has about 2 GB. */
#define MOST_FOR_A_BROWSER (UINT64_C(1) << 30)

static const char *methods(void)
{
    return "auto|clock|collectives";
}

static enum sp_align_by method_named(const char *name)
{
    if (strcmp(name, "auto") == 0)
        return SP_ALIGN_AUTO;
    return strcmp(name, "clock") == 0 ? SP_ALIGN_CLOCK : SP_ALIGN_COLLECTIVES;
}

static const char *free_name(void)
{
    const char *name = "merged.json.gz";
    struct stat status;
    for (unsigned number = 1; lstat(name, &status) == 0; number++)
        name = sp_format("merged.%u.json.gz", number);
    return name;
}

static void refuse_pipes(const sp_input_files *files)
{
    struct stat status;
    SP_VEC_EACH (file, files) {
        if (!file->output && stat(file->path, &status) == 0 && S_ISFIFO(status.st_mode))
            sp_fail("%s is a pipe, and merge reads each trace twice. Save it as a file first",
                    sp_shown(file->path));
    }
}

static const char *kept_name(const struct sp_batch *batch, sp_name name)
{
    return sp_format("%s", sp_names_text(&batch->recording.names, name));
}

/* Only the first trace's collectives are kept, so that memory does not grow with the ranks. */
static sp_members survey(struct sp_batch *batch)
{
    sp_members members = {0};
    sp_collectives first = {0};
    while (sp_batch_next(batch)) {
        const struct sp_recording *recording = &batch->recording;
        struct sp_member member = {
            .file = batch->file,
            .role = kept_name(batch, batch->origin.role),
            .host = kept_name(batch, recording->host),
            .gaps = kept_name(batch, recording->gaps),
            .rank = recording->rank,
            .base_ns = batch->origin.base_ns,
            .start_ns = sp_recording_start(recording),
            .has_clock = batch->origin.has_clock,
        };
        sp_collectives own = sp_collectives_of(recording);
        if (members.count == 0) {
            first = own;
        } else {
            member.agreement = sp_collectives_compare(&first, &own);
            SP_VEC_FREE(&own);
        }
        if (!SP_VEC_PUSH(&members, member))
            sp_out_of_memory();
    }
    SP_VEC_FREE(&first);
    return members;
}

static void give_titles(sp_members *members)
{
    SP_VEC_EACH (member, members) {
        const char *file = sp_file_name(member->file->path);
        size_t namesakes = 0;
        SP_VEC_EACH (other, members)
            namesakes += other->rank == member->rank && strcmp(other->role, member->role) == 0;
        const char *title =
            sp_format("%s%srank %" PRIu64, member->role, *member->role ? " " : "", member->rank);
        if (namesakes > 1)
            title = sp_format("%s (%s)", title, file);
        member->title = member->rank == SP_NO_RANK ? file : title;
    }
}

static enum sp_status merge_traces(const struct sp_invocation *invocation)
{
    enum sp_align_by method = method_named(sp_option_value(&invocation->options, "align"));
    const char *path = sp_option_value(&invocation->options, "output");
    struct sp_outfile_request request = {.path = path ? path : free_name(),
                                         .force = sp_argument_switch(invocation, "force")};
    struct sp_batch batch;
    sp_batch_open(&batch, invocation);
    refuse_pipes(batch.files);
    request.inputs = batch.paths;
    struct sp_outfile out;
    sp_outfile_open(&out, &request);

    sp_members members = survey(&batch);
    give_titles(&members);
    sp_members_align(&members, method);
    uint64_t length = sp_merged_write(&members, &out, sp_has_suffix(request.path, ".gz"));
    sp_outfile_close(&out);
    sp_members_explain(&members, method);
    if (strcmp(request.path, "-") != 0)
        sp_say("merged %zu trace%s into %s", members.count, members.count == 1 ? "" : "s",
               sp_shown(request.path));
    if (length > MOST_FOR_A_BROWSER)
        sp_warn("it is over 1 GiB of text, which a browser may not hold. --ranks chooses fewer");
    SP_VEC_FREE(&members);
    return batch.has_failure ? SP_STATUS_FAILED : SP_STATUS_OK;
}

const struct sp_command sp_command_merge = {
    .name = "merge",
    .summary = "put several ranks' traces on one timeline",
    .description =
        "Writes one window's traces as a single timeline for Perfetto. Times follow each host's "
        "clock, corrected where the ends of collectives show that it differs from the first "
        "rank's. It says what it moved, and why.\n" SP_INPUTS_HELP
        " The status is 1 if a trace could not be read.",
    .options =
        (const struct sp_option[]){
            {.name = "output",
             .letter = 'o',
             .argument = "FILE",
             .summary = "gzipped if it ends in .gz; - is stdout; by default merged.json.gz"},
            {.name = "force", .summary = "replace FILE if it exists"},
            {.name = "align",
             .argument = "METHOD",
             .summary = "correct each host's clock, none, or each rank's",
             .fallback = "auto",
             .list_choices = methods},
            SP_INPUTS_OPTIONS,
            {0},
        },
    .examples =
        (const struct sp_example[]){
            {"Rank 0 beside the second node", "stepprof merge --ranks 0,8-15"},
            {"PyTorch's traces", "stepprof merge logs/*.pt.trace.json -o all.json.gz"},
            {0},
        },
    .operands = SP_PATHS,
    .operand_usage = SP_INPUTS_USAGE,
    .run = merge_traces,
};
