#include "cli/top/view.h"

#include "cli/report/phrases.h"
#include "cli/top/summary.h"
#include "cli/top/table.h"

#define ESCAPE "\033"
/* Below these, the keys' line and then the heading give way to ranks. */
#define LINES_FOR_KEYS 6
#define LINES_FOR_HEADING 4
#define FAR (SIZE_MAX / 2)

/* Each puts first the end at which a slow rank is found. */
#define ORDER(name, member, is_descending)                       \
    {                                                            \
        name, offsetof(struct sp_top_row, member), is_descending \
    }
static const struct {
    const char *name;
    size_t offset;
    bool is_descending;
} orders[] = {
    ORDER("rank", rank, false),    ORDER("step", step, false),       ORDER("time", dur_ns, true),
    ORDER("sync", sync_ns, false), ORDER("gpu", utilisation, false), ORDER("mem", memory_mib, true),
};

enum action {
    QUIT,
    UP,
    DOWN,
    PAGE_UP,
    PAGE_DOWN,
    FIRST,
    LAST,
    SORT,
    REVERSE,
};

static const struct {
    const char *bytes;
    enum action action;
} keys[] = {
    {"q", QUIT},
    {"Q", QUIT},
    {"s", SORT},
    {"r", REVERSE},
    {"k", UP},
    {ESCAPE "[A", UP},
    {ESCAPE "OA", UP},
    {"j", DOWN},
    {ESCAPE "[B", DOWN},
    {ESCAPE "OB", DOWN},
    {"b", PAGE_UP},
    {ESCAPE "[5~", PAGE_UP},
    {" ", PAGE_DOWN},
    {ESCAPE "[6~", PAGE_DOWN},
    {"g", FIRST},
    {ESCAPE "[H", FIRST},
    {ESCAPE "OH", FIRST},
    {ESCAPE "[1~", FIRST},
    {"G", LAST},
    {ESCAPE "[F", LAST},
    {ESCAPE "OF", LAST},
    {ESCAPE "[4~", LAST},
};

const char *sp_top_orders(void)
{
    struct sp_text names = {0};
    for (size_t i = 0; i < SP_COUNT(orders); i++)
        sp_text_format(&names, "%s%s", i ? "|" : "", orders[i].name);
    return sp_keep(&names);
}

void sp_top_view_sort(struct sp_top_view *view, const char *order)
{
    for (size_t i = 0; i < SP_COUNT(orders); i++) {
        if (strcmp(orders[i].name, order) == 0)
            view->order = i;
    }
}

/* Drawing brings `first` back within the rows. */
static void act(struct sp_top_view *view, enum action action)
{
    size_t distance = action == UP || action == DOWN ? 1 : view->page;
    if (action == UP || action == PAGE_UP)
        view->first -= SP_MIN(view->first, distance);
    else if (action == DOWN || action == PAGE_DOWN)
        view->first += distance;
    else
        view->first = action == LAST ? FAR : 0;
    if (action == SORT)
        view->order = (view->order + 1) % SP_COUNT(orders);
    if (action == SORT || action == REVERSE)
        view->is_reversed = action == REVERSE && !view->is_reversed;
}

/* A sequence that is not known goes whole, or its last letter would count as a key: F2 ends in Q.
 */
static size_t key_length(const char *bytes, size_t count)
{
    if (count < 3 || bytes[0] != *ESCAPE || (bytes[1] != '[' && bytes[1] != 'O'))
        return 1;
    size_t length = 2;
    while (length + 1 < count && bytes[length] < '@')
        length++;
    return length + 1;
}

bool sp_top_view_press(struct sp_top_view *view, const char *bytes, size_t count)
{
    for (size_t at = 0, length = 0; at < count; at += length) {
        length = key_length(bytes + at, count - at);
        for (size_t i = 0; i < SP_COUNT(keys); i++) {
            if (strlen(keys[i].bytes) != length || memcmp(keys[i].bytes, bytes + at, length) != 0)
                continue;
            if (keys[i].action == QUIT)
                return false;
            act(view, keys[i].action);
        }
    }
    return true;
}

static int in_chosen_order(const void *left, const void *right, void *context)
{
    const struct sp_top_view *view = context;
    const struct sp_top_row *rows[] = {*(struct sp_top_row *const *)left,
                                       *(struct sp_top_row *const *)right};
    uint64_t values[] = {rows[0]->place, rows[1]->place};
    for (size_t i = 0; i < SP_COUNT(rows) && view->order > 0; i++)
        memcpy(&values[i], (const char *)rows[i] + orders[view->order].offset, sizeof *values);
    if (values[0] == values[1])
        return SP_ORDER(rows[0]->place, rows[1]->place);
    bool is_known = values[0] != SP_ABSENT && values[1] != SP_ABSENT;
    bool is_descending = is_known && orders[view->order].is_descending != view->is_reversed;
    return is_descending ? SP_ORDER(values[1], values[0]) : SP_ORDER(values[0], values[1]);
}

/*
 * Of many that have stopped, the likeliest cause is the one furthest behind, or else the one whose
 * GPU is idle while the others spin in a collective.
 */
static int gravest_first(const void *left, const void *right)
{
    const struct sp_top_row *a = *(struct sp_top_row *const *)left;
    const struct sp_top_row *b = *(struct sp_top_row *const *)right;
    if (a->is_behind != b->is_behind)
        return a->is_behind ? -1 : 1;
    if (a->state != b->state)
        return SP_ORDER(a->state, b->state);
    if (a->step != b->step && sp_top_is_in_trouble(a))
        return SP_ORDER(a->step, b->step);
    if (a->utilisation != b->utilisation && sp_top_is_in_trouble(a))
        return SP_ORDER(a->utilisation, b->utilisation);
    return SP_ORDER(a->place, b->place);
}

/* Up to `most` marked rows go into `pinned`, and the rest into `others`. */
static void share_out(const struct sp_top_board *board, size_t most, sp_top_rows *pinned,
                      sp_top_rows *others)
{
    SP_VEC_EACH (row, &board->rows) {
        sp_top_rows *rows = sp_top_is_marked(row) ? pinned : others;
        SP_APPEND(rows, row);
    }
    SP_SORT(pinned, gravest_first);
    /* A role that is idle is not to crowd out another's slow rank. */
    for (size_t i = most, last = most; i < pinned->count; i++) {
        if (pinned->items[i]->lag != SP_LAG_NONE && last > (most + 1) / 2 &&
            pinned->items[last - 1]->lag == SP_LAG_NONE) {
            struct sp_top_row *crowding = pinned->items[--last];
            pinned->items[last] = pinned->items[i];
            pinned->items[i] = crowding;
        }
    }
    while (pinned->count > most)
        SP_APPEND(others, pinned->items[--pinned->count]);
}

static void draw_keys(const struct sp_top_view *view, size_t rows, struct sp_screen *screen)
{
    struct sp_text text = {0};
    sp_text_format(&text, " q quit  s sort: %s  r reverse%s", orders[view->order].name,
                   view->is_reversed ? "d" : "");
    if (view->page < rows)
        sp_text_format(&text, "  arrows, PgUp, PgDn: %zu-%zu of %zu", view->first + 1,
                       view->first + view->page, rows);
    while (screen->lines.count + 1 < screen->height)
        sp_screen_line(screen, SP_TONE_PLAIN);
    sp_screen_line(screen, SP_TONE_BAR);
    sp_screen_add(screen, sp_text_string(&text));
    sp_text_free(&text);
}

void sp_top_view_draw(struct sp_top_view *view, const struct sp_top_board *board,
                      struct sp_screen *screen)
{
    size_t height = screen->height;
    bool has_keys = height != SP_UNLIMITED && height >= LINES_FOR_KEYS;
    bool has_heading = height >= LINES_FOR_HEADING;
    size_t room = height - has_keys - has_heading;
    sp_screen_cut(screen, 0);
    sp_top_summarise(board, view->title, screen);
    size_t spare = room - SP_MIN(room, board->rows.count);
    sp_screen_cut(screen, SP_MAX(SP_MAX(spare, room * 2 / 5), 1));
    room -= SP_MIN(room, screen->lines.count);

    struct sp_top_table table = sp_top_table_fit(board, screen);
    if (has_heading)
        sp_top_table_heading(&table, screen);
    sp_top_rows pinned = {0};
    sp_top_rows others = {0};
    share_out(board, board->rows.count > room ? (room + 1) / 2 : 0, &pinned, &others);
    if (others.count > 1)
        qsort_r((void *)others.items, others.count, sizeof(struct sp_top_row *), in_chosen_order,
                view);
    view->page = SP_MIN(room - pinned.count, others.count);
    view->first = SP_MIN(view->first, others.count - view->page);
    SP_VEC_EACH (row, &pinned)
        sp_top_table_row(&table, *row, screen);
    for (size_t i = view->first; i < view->first + view->page && i < others.count; i++)
        sp_top_table_row(&table, others.items[i], screen);
    if (has_keys)
        draw_keys(view, others.count, screen);
    SP_VEC_FREE(&pinned);
    SP_VEC_FREE(&others);
}
