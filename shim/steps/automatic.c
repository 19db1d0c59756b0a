#include "steps/automatic.h"

#include <stdlib.h>

struct sp_automatic {
    struct sp_detector *detector;
};

struct sp_automatic *sp_automatic_create(const struct sp_turn_sink *sink, enum sp_turn_unit unit)
{
    struct sp_automatic *automatic = calloc(1, sizeof *automatic);
    if (automatic)
        automatic->detector = sp_detector_create(sink, unit);
    if (automatic && automatic->detector)
        return automatic;
    free(automatic);
    return NULL;
}

void sp_automatic_destroy(struct sp_automatic *automatic)
{
    sp_detector_destroy(automatic->detector);
    free(automatic);
}

void sp_automatic_feed(struct sp_automatic *automatic, const struct sp_signal *signals,
                       size_t count)
{
    sp_detector_feed(automatic->detector, signals, count);
}

void sp_automatic_finish(struct sp_automatic *automatic)
{
    sp_detector_finish(automatic->detector);
}

void sp_automatic_outlook(const struct sp_automatic *automatic, struct sp_outlook *outlook)
{
    sp_detector_outlook(automatic->detector, outlook);
}

void sp_automatic_describe(const struct sp_automatic *automatic, struct sp_text *text)
{
    sp_detector_describe(automatic->detector, text);
}

void sp_automatic_doubt(const struct sp_automatic *automatic, struct sp_text *text)
{
    sp_detector_doubt(automatic->detector, text);
}
