/* record_sizes CUPTI KIND...: prints how far this CUPTI steps over a record of each kind. */
#include "client.h"

#include <cupti_activity.h>

int main(int count, char **arguments)
{
    if (count < 2)
        errx(EXIT_FAILURE, "usage: record_sizes CUPTI KIND...");
    __typeof__(cuptiActivityGetNextRecord) *next =
        required(dlsym(load(arguments[1]), "cuptiActivityGetNextRecord"));

    for (int i = 2; i < count; i++) {
        /* Wherever the second record starts, it finds a kind. */
        uint64_t words[256];
        uint8_t *buffer = (uint8_t *)words;
        for (size_t word = 0; word < sizeof words / sizeof *words; word++)
            words[word] = strtoul(arguments[i], NULL, 10);
        CUpti_Activity *record = NULL;
        for (int step = 0; step < 2; step++) {
            if (next(buffer, sizeof words, &record) != CUPTI_SUCCESS)
                errx(EXIT_FAILURE, "CUPTI would not step over kind %s", arguments[i]);
        }
        printf("%td\n", (uint8_t *)record - buffer);
    }
    return EXIT_SUCCESS;
}
