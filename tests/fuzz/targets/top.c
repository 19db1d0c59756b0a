/* Input: a width, a height, the size of a write, the keys, and up to four ledgers. */
#include "cli/top/view.h"
#include "support/fuzz.h"
#include "trace/json.h"

#include <locale.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST_LEDGERS 4

struct reading {
    struct sp_live_process *process; /* or NULL */
    struct sp_text records;
};

static bool take(void *context, const struct sp_ledger_record *record)
{
    struct reading *reading = context;
    sp_json_number(&reading->records, record->type.data, record->step);
    if (reading->process)
        sp_live_process_take(reading->process, record);
    return true;
}

static void follow(const char *text, size_t piece, struct reading *reading)
{
    struct sp_ledger_reader reader = {.visit = take, .context = reading};
    struct sp_tail tail = {0};
    int descriptor = memfd_create("ledger", 0);
    for (size_t at = 0, size = strlen(text); at < size; at += piece) {
        struct stat status;
        REQUIRE(write(descriptor, text + at, SP_MIN(piece, size - at)) > 0);
        REQUIRE(fstat(descriptor, &status) == 0);
        REQUIRE(sp_tail_read(&tail, descriptor, &status, true, &reader) == 0);
    }
    close(descriptor);
    sp_ledger_reader_finish(&reader);
}

static void read_ledger(const char *text, size_t piece, struct sp_live_process *process)
{
    struct reading growing = {.process = process};
    struct reading whole = {0};
    follow(text, piece, &growing);
    struct sp_ledger_reader reader = {.visit = take, .context = &whole};
    const char *newline = strrchr(text, '\n');
    sp_ledger_reader_feed(&reader, text, newline ? (size_t)(newline + 1 - text) : 0);
    sp_ledger_reader_finish(&reader);
    REQUIRE(same(sp_text_string(&growing.records), sp_text_string(&whole.records)));
    sp_text_free(&growing.records);
    sp_text_free(&whole.records);
}

static void check(const struct sp_screen *screen)
{
    REQUIRE(screen->lines.count <= screen->height);
    SP_VEC_EACH (line, &screen->lines) {
        const char *text = sp_text_string(&line->text);
        REQUIRE(sp_screen_measure(screen, text) <= screen->width);
        for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
            REQUIRE(*at >= ' ' && *at != 0x7f && (*at < 0x80 || screen->is_utf8));
            REQUIRE(at[0] != 0xc2 || at[1] >= 0xa0);
        }
    }
}

static size_t extent(struct fuzz_input *input)
{
    size_t number = fuzz_number(input, 1);
    return number ? number : SP_UNLIMITED;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct sp_live_ledger ledgers[MOST_LEDGERS];
    struct fuzz_input input = {data, size};
    struct sp_screen screen = {.width = extent(&input)};
    screen.height = extent(&input);
    size_t piece = 32 + fuzz_number(&input, 1);
    screen.is_utf8 = piece % 2 && setlocale(LC_CTYPE, "C.UTF-8");
    const char *keys = fuzz_string(&input);

    /* With --ranks, so that a made-up world size brings no thousands of rows. */
    struct sp_live live = {.ranks = "0-40"};
    for (size_t i = 0; i < MOST_LEDGERS && input.size > 0; i++) {
        uint64_t traits = fuzz_number(&input, 1);
        ledgers[i] = (struct sp_live_ledger){
            .rank = traits % 4, .is_dead = traits & 4, .quiet_ns = (traits >> 3) << 33};
        read_ledger(fuzz_string(&input), piece, &ledgers[i].process);
        REQUIRE(SP_VEC_PUSH(&live.ledgers, &ledgers[i]));
    }
    struct sp_top_board board = {0};
    struct sp_top_view view = {.title = keys};
    sp_top_board_fill(&board, &live);
    for (int frame = 0; frame < 2; frame++) {
        sp_top_view_draw(&view, &board, &screen);
        check(&screen);
        sp_top_view_press(&view, keys, strlen(keys));
    }

    SP_VEC_EACH (ledger, &live.ledgers)
        sp_live_process_free(&(*ledger)->process);
    SP_VEC_FREE(&live.ledgers);
    sp_top_board_free(&board);
    sp_screen_free(&screen);
    fuzz_free_strings();
    return 0;
}
