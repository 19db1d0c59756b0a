/* replay: plays a recorded call stream on the simulated GPU. */
#include "replay/replay.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: replay [--speed N] STREAM.tsv.gz\n"
    "Plays a call stream on the simulated GPU, N times as fast as it was recorded.\n"
    "--speed 0 does not wait. The stream may also be plain text.\n";

static const char *path;

static void report(size_t line, const char *format, va_list arguments)
{
    if (line)
        (void)fprintf(stderr, "replay: %s:%zu: ", path, line);
    else
        (void)fprintf(stderr, "replay: %s: ", path);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
}

void warn(size_t line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(line, format, arguments);
    va_end(arguments);
}

void fail(size_t line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(line, format, arguments);
    va_end(arguments);
    exit(1);
}

static _Noreturn void reject_usage(const char *problem, const char *argument)
{
    (void)fprintf(stderr, "replay: %s%s\n%s", problem, argument, usage);
    exit(2);
}

static double parse_speed(const char *text)
{
    char *end;
    double speed = strtod(text, &end);
    if (end == text || *end || !isfinite(speed) || speed < 0)
        reject_usage("--speed needs a number, 0 or more, not: ", text);
    return speed;
}

int main(int argc, char **argv)
{
    static struct script script;
    double speed = 1;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            return fputs(usage, stdout) < 0;
        if (strcmp(argv[i], "--speed") == 0)
            speed = parse_speed(++i < argc ? argv[i] : "");
        else if (strncmp(argv[i], "--speed=", strlen("--speed=")) == 0)
            speed = parse_speed(argv[i] + strlen("--speed="));
        else if (argv[i][0] == '-' || path)
            reject_usage("unexpected argument: ", argv[i]);
        else
            path = argv[i];
    }
    if (!path)
        reject_usage("no stream was named", "");

    read_script(&script, path);
    find_graphs(&script);
    set_up_gpu(&script);
    play_script(&script, speed);
    return 0;
}
