#include "base/clock.h"
#include "base/thread.h"
#include "cli/arguments.h"
#include "cli/message.h"
#include "cli/top/terminal.h"
#include "cli/top/view.h"

#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

#define REFRESH SP_SECOND
/* Longer than a running rank's ledger usually rests. */
#define SECOND_LOOK (1500 * SP_MS)

struct top {
    struct sp_live live;
    struct sp_top_board board;
    struct sp_top_view view;
    struct sp_screen screen;
};

static void refresh(struct top *top)
{
    sp_live_poll(&top->live);
    sp_top_board_fill(&top->board, &top->live);
}

/* At first there are only the files' dates to go by, and those may be from a clock that is off. */
static void take_first_look(struct top *top)
{
    sp_top_board_fill(&top->board, &top->live);
    const size_t *counts = top->board.counts;
    if (counts[SP_TOP_SILENT] + counts[SP_TOP_LOST] > 0 || top->live.doubts_dates) {
        sp_sleep(SECOND_LOOK);
        refresh(top);
    }
}

static void print_once(struct top *top)
{
    top->screen.width = SP_UNLIMITED;
    if (isatty(STDOUT_FILENO))
        sp_terminal_measure(&top->screen);
    top->screen.height = SP_UNLIMITED;
    sp_top_view_draw(&top->view, &top->board, &top->screen);
    SP_VEC_EACH (line, &top->screen.lines)
        puts(sp_text_string(&line->text));
}

static void show_until_quit(struct top *top)
{
    sp_terminal_take();
    for (uint64_t due = sp_now() + REFRESH;;) {
        sp_terminal_measure(&top->screen);
        sp_top_view_draw(&top->view, &top->board, &top->screen);
        char typed[256];
        ssize_t count =
            sp_terminal_show(&top->screen) ? sp_terminal_wait(due, typed, sizeof typed) : -1;
        if (count < 0 || !sp_top_view_press(&top->view, typed, (size_t)count))
            break;
        if (sp_now() >= due) {
            uint64_t began = sp_now();
            refresh(top);
            /* A slow file server gets a rest, and the keys their turn. */
            uint64_t now = sp_now();
            due = SP_MAX(began + REFRESH, now + REFRESH / 2);
        }
    }
    sp_terminal_give_back();
}

static enum sp_status watch(const struct sp_invocation *invocation)
{
    bool is_once = sp_argument_switch(invocation, "once") || !sp_terminal_is_usable();
    struct sp_inputs inputs = sp_inputs_find(invocation, &invocation->operands);
    struct top top = {.view.title = inputs.title};
    top.screen.is_utf8 = setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    sp_top_view_sort(&top.view, sp_option_value(&invocation->options, "sort"));
    sp_live_open(&top.live, &inputs);
    take_first_look(&top);
    (is_once ? print_once : show_until_quit)(&top);
    bool is_whole = !top.board.error && top.board.counts[SP_TOP_UNREADABLE] == 0;
    sp_screen_free(&top.screen);
    sp_top_board_free(&top.board);
    sp_live_close(&top.live);
    return is_whole || !is_once ? SP_STATUS_OK : SP_STATUS_FAILED;
}

const struct sp_command sp_command_top = {
    .name = "top",
    .summary = "watch every rank of a running job",
    .description =
        "Shows each rank's phase, step, step times, wait in syncs, and GPU utilisation and memory, "
        "anew each second. A slow rank is marked >, one that is silent, blocked, lost or killed !, "
        "and one that blocked ranks wait for <. It reads only the ledgers, so it covers every node "
        "that writes to the folder. Start the job with --watch, or with --slow to see hangs too.\n"
        "Keys: q quits, s sorts by the next column, r reverses, and the arrows, PgUp, PgDn, Home "
        "and End scroll.\n"
        "RUN is a run's folder or name, an output folder (its newest run) or a ledger. The default "
        "is the newest run in PROFILE_STEP_OUTPUT, or else in stepprof-out.",
    .options =
        (const struct sp_option[]){
            {.name = "once", .summary = "print one plain snapshot, as without a terminal"},
            {.name = "sort",
             .argument = "COLUMN",
             .summary = "the order of the rows",
             .fallback = "rank",
             .list_choices = sp_top_orders},
            {.name = "ranks", .argument = "LIST", .summary = "only these ranks, as in 0,8-15"},
            {0},
        },
    .examples =
        (const struct sp_example[]){
            {"The newest run", "stepprof top"},
            {"For a log, with those that wait least first", "stepprof top --once --sort sync"},
            {0},
        },
    .operands = SP_PATHS,
    .operand_usage = "[RUN...]",
    .run = watch,
};
