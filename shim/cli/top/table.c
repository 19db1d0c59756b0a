#include "cli/top/table.h"

#include "base/clock.h"

#include <arpa/inet.h>
#include <inttypes.h>

#define MARK_COLUMNS 1
#define LONGEST_NAME 40
#define SHORT_NAME 9
#define SHORT_HISTORY 8
#define FAIR_HISTORY 16
#define MIB_PER_GIB 1024
/* The usual step has the third of eight bars, and each bar adds a fifth of it. */
#define BARS 8
#define USUAL_BAR 2
#define BARS_PER_USUAL 5

enum column {
    ROLE,
    RANK,
    HOST,
    PHASE,
    STEP,
    TIME,
    HISTORY,
    SYNC,
    GPU,
    MEMORY,
    STATE,
};

static const struct {
    const char *title;
    bool is_figure;
} columns[SP_TOP_COLUMNS] = {
    {"ROLE", false}, {"RANK", true}, {"HOST", false},    {"PHASE", false},
    {"STEP", true},  {"TIME", true}, {"HISTORY", false}, {"SYNC", true},
    {"GPU", true},   {"MEM", true},  {"STATE", false},
};

/* What gives way on a narrow screen, in order, and down to which width. */
static const struct {
    enum column column;
    size_t width;
} sacrifices[] = {
    {HOST, 16},         {ROLE, 16},         {HISTORY, SHORT_HISTORY},
    {HOST, SHORT_NAME}, {ROLE, SHORT_NAME}, {HOST, 0},
    {MEMORY, 0},        {HISTORY, 0},       {GPU, 0},
    {PHASE, 0},         {ROLE, 0},          {SYNC, 0},
    {TIME, 0},          {STEP, 0},
};

void sp_text_age(struct sp_text *text, uint64_t ns)
{
    static const struct {
        uint64_t seconds;
        const char *letter;
    } units[] = {{1, "s"}, {60, "m"}, {3600, "h"}, {86400, "d"}};
    size_t unit = 0;
    while (unit + 1 < SP_COUNT(units) && ns / SP_SECOND / units[unit].seconds >= 100)
        unit++;
    sp_text_format(text, "%" PRIu64 "%s", ns / SP_SECOND / units[unit].seconds, units[unit].letter);
}

static void add_history(struct sp_text *cell, const struct sp_top_row *row, size_t width,
                        bool is_utf8)
{
    static const char *const blocks[BARS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const letters[BARS] = {"_", ".", "-", "=", "+", "*", "%", "#"};
    size_t count = row->steps ? SP_MIN(row->steps->count, width) : 0;
    uint64_t usual = SP_MAX(row->peers_ns, 1);
    sp_text_format(cell, "%*s", (int)(width - count), "");
    while (count > 0) {
        uint64_t ns = sp_live_step(row->steps, --count)->dur_ns;
        uint64_t bar = (ns * BARS_PER_USUAL + usual / 2) / usual + USUAL_BAR;
        bar -= SP_MIN(bar, BARS_PER_USUAL);
        sp_text_add(cell, (is_utf8 ? blocks : letters)[SP_MIN(bar, BARS - 1)]);
    }
}

static void add_state(struct sp_text *cell, const struct sp_top_row *row)
{
    bool is_slow = row->lag != SP_LAG_NONE && row->state == SP_TOP_RUNNING;
    if (sp_top_is_only_behind(row)) {
        sp_text_add(cell, "behind");
        return;
    }
    sp_text_add(cell, is_slow ? "slow" : sp_top_state_word(row->state));
    if (row->state == SP_TOP_BLOCKED) {
        sp_text_add(cell, " ");
        sp_text_age(cell, sp_live_waited_ns(row->ledger));
    } else if (row->state == SP_TOP_SILENT || row->state == SP_TOP_LOST) {
        sp_text_add(cell, " ");
        sp_text_age(cell, row->state == SP_TOP_LOST ? row->ledger->quiet_ns : row->stepless_ns);
    }
}

/* Without its domain. */
static void add_host(struct sp_text *cell, const char *host)
{
    struct in_addr address;
    bool is_address = inet_pton(AF_INET, host, &address) == 1;
    sp_text_bytes(cell, host, is_address ? strlen(host) : strcspn(host, "."));
}

static void add_percent(struct sp_text *cell, uint64_t percent)
{
    sp_text_format(cell, "%" PRIu64 "%%", percent);
}

static void add_memory(struct sp_text *cell, uint64_t mib)
{
    sp_text_fixed(cell, (mib * 10 + MIB_PER_GIB / 2) / MIB_PER_GIB, 1);
    sp_text_add(cell, "G");
}

static void add_figure(struct sp_text *cell, uint64_t figure,
                       void (*add)(struct sp_text *cell, uint64_t figure))
{
    if (figure == SP_ABSENT)
        sp_text_add(cell, "-");
    else
        add(cell, figure);
}

/* All but the history, which takes what room there is. */
static void add_cell(struct sp_text *cell, const struct sp_top_row *row, enum column column)
{
    switch (column) {
    case ROLE:
        sp_text_add(cell, row->role);
        break;
    case RANK:
        sp_text_number(cell, row->rank);
        break;
    case HOST:
        add_host(cell, row->host);
        break;
    case PHASE:
        sp_text_add(cell, row->steps ? sp_phase_name(row->phase) : "-");
        break;
    case STEP:
        add_figure(cell, row->step, sp_text_number);
        break;
    case TIME:
        add_figure(cell, row->dur_ns, sp_text_duration);
        break;
    case SYNC:
        add_figure(cell, row->sync_ns, sp_text_duration);
        break;
    case GPU:
        add_figure(cell, row->utilisation, add_percent);
        break;
    case MEMORY:
        add_figure(cell, row->memory_mib, add_memory);
        break;
    case STATE:
        add_state(cell, row);
        break;
    case HISTORY:
        break;
    }
}

static size_t total_width(const struct sp_top_table *table)
{
    size_t total = MARK_COLUMNS;
    for (size_t i = 0; i < SP_TOP_COLUMNS; i++)
        total += table->widths[i] ? 1 + table->widths[i] : 0;
    return total;
}

static void widen(struct sp_top_table *table, enum column column, size_t most, size_t room)
{
    size_t spare = room - SP_MIN(room, total_width(table));
    if (table->widths[column] > 0)
        table->widths[column] = SP_MIN(table->widths[column] + spare, most);
}

struct sp_top_table sp_top_table_fit(const struct sp_top_board *board,
                                     const struct sp_screen *screen)
{
    /* Figures that come and go, such as 99% and 100%, are not to move the others. */
    struct sp_top_table table = {{[TIME] = 7, [HISTORY] = FAIR_HISTORY, [SYNC] = 7, [GPU] = 4}};
    struct sp_text cell = {0};
    for (enum column column = 0; column < SP_TOP_COLUMNS; column++) {
        size_t width = table.widths[column];
        SP_VEC_EACH (row, &board->rows) {
            sp_text_reset(&cell);
            add_cell(&cell, row, column);
            width = SP_MAX(width, sp_screen_measure(screen, sp_text_string(&cell)));
        }
        width = SP_MIN(width, LONGEST_NAME);
        table.widths[column] = width ? SP_MAX(width, strlen(columns[column].title)) : 0;
    }
    sp_text_free(&cell);
    struct sp_top_table wanted = table;
    for (size_t i = 0; i < SP_COUNT(sacrifices) && total_width(&table) > screen->width; i++) {
        size_t *width = &table.widths[sacrifices[i].column];
        *width = SP_MIN(*width, sacrifices[i].width);
    }
    widen(&table, ROLE, wanted.widths[ROLE], screen->width);
    widen(&table, HOST, wanted.widths[HOST], screen->width);
    if (screen->width != SP_UNLIMITED)
        widen(&table, HISTORY, SP_LIVE_STEPS, screen->width);
    return table;
}

static void show_cell(const struct sp_top_table *table, enum column column, const char *text,
                      struct sp_screen *screen)
{
    size_t width = table->widths[column];
    if (width == 0)
        return;
    size_t end = screen->lines.items[screen->lines.count - 1].columns + 1 + width;
    size_t length = sp_screen_measure(screen, text);
    sp_screen_pad(screen, 1 + (columns[column].is_figure ? width - SP_MIN(width, length) : 0));
    sp_screen_name(screen, text, width);
    if (column != STATE)
        sp_screen_pad(screen, end - screen->lines.items[screen->lines.count - 1].columns);
}

void sp_top_table_heading(const struct sp_top_table *table, struct sp_screen *screen)
{
    sp_screen_line(screen, SP_TONE_BAR);
    sp_screen_pad(screen, MARK_COLUMNS);
    for (enum column column = 0; column < SP_TOP_COLUMNS; column++)
        show_cell(table, column, columns[column].title, screen);
}

void sp_top_table_row(const struct sp_top_table *table, const struct sp_top_row *row,
                      struct sp_screen *screen)
{
    bool is_grave = sp_top_is_in_trouble(row);
    bool is_slow = row->lag != SP_LAG_NONE;
    sp_screen_line(screen, is_grave ? SP_TONE_ALARM : is_slow ? SP_TONE_WARNING : SP_TONE_PLAIN);
    const char *mark = is_grave ? "!" : is_slow ? ">" : " ";
    sp_screen_add(screen, row->is_behind ? "<" : mark);
    struct sp_text cell = {0};
    for (enum column column = 0; column < SP_TOP_COLUMNS; column++) {
        sp_text_reset(&cell);
        if (column == HISTORY)
            add_history(&cell, row, table->widths[HISTORY], screen->is_utf8);
        add_cell(&cell, row, column);
        show_cell(table, column, sp_text_string(&cell), screen);
    }
    sp_text_free(&cell);
}
