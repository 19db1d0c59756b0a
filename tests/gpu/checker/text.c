#include "text.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

char *text_format(const char *format, ...)
{
    char *text;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        err(EXIT_FAILURE, "formatting");
    return text;
}

char *text_read(const char *path)
{
    char *text = NULL;
    size_t length;
    char chunk[1 << 16];
    int count;

    gzFile file = gzopen(path, "rb");
    if (!file)
        return NULL;
    FILE *memory = open_memstream(&text, &length);
    if (!memory)
        err(EXIT_FAILURE, "%s", path);
    while ((count = gzread(file, chunk, sizeof chunk)) > 0)
        fwrite(chunk, 1, count, memory);
    if (fclose(memory) != 0)
        err(EXIT_FAILURE, "%s", path);
    if (gzclose(file) != Z_OK || count < 0) {
        free(text);
        return NULL;
    }
    return text;
}

const char *text_last_line_avoiding(const char *path, const char *prefix)
{
    const char *last = "";
    const char *preferred = NULL;
    char *rest = text_read(path);

    for (char *line; (line = strsep(&rest, "\n"));) {
        if (*line)
            last = line;
        if (*line && strncmp(line, prefix, strlen(prefix)) != 0)
            preferred = line;
    }
    return preferred ? preferred : last;
}

const char *text_last_line(const char *path)
{
    return text_last_line_avoiding(path, "");
}
