#include "base/spelling.h"

#include "base/compiler.h"

#define LONGEST_WORD 40 /* anything longer is like no name */
#define TOO_FAR 3

static size_t edit_distance(const char *typed, size_t length, const char *name)
{
    size_t row[LONGEST_WORD + 1];
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *name; name++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replace = diagonal + ((typed[i - 1] | 0x20) != (*name | 0x20));
            diagonal = row[i];
            size_t skip = SP_MIN(row[i], row[i - 1]) + 1;
            row[i] = SP_MIN(replace, skip);
        }
    }
    return row[length];
}

void sp_spelling_offer(struct sp_spelling *spelling, const char *name)
{
    if (spelling->length > LONGEST_WORD)
        return;
    size_t distance = edit_distance(spelling->typed, spelling->length, name);
    if (distance < (spelling->closest ? spelling->distance : TOO_FAR)) {
        spelling->distance = distance;
        spelling->closest = name;
    }
}
