/*
 * stopwatch [NAME=VALUE...] COMMAND...: like env, but STOPWATCH_NS also gets the monotonic time. So
 * a job can tell how long it took to start, whatever ran before this.
 */
#include "clock.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_NOT_FOUND = 127,
};

int main(int argc, char **argv)
{
    char **word = argv + (argc > 0);
    char reading[32];

    for (; *word && **word != '/' && strchr(*word, '='); word++)
        putenv(*word);
    if (!*word)
        errx(EXIT_FAILURE, "no command");
    snprintf(reading, sizeof reading, "%.0f", now_ns());
    setenv("STOPWATCH_NS", reading, 1);
    execvp(*word, word);
    err(EXIT_NOT_FOUND, "%s", *word);
}
