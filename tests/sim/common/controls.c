#include "common/controls.h"

#include "common/support.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct sim_controls controls;

void sim_reject_control(const char *variable, const char *value, const char *expected)
{
    dprintf(STDERR_FILENO, "sim: %s=%s: expected %s\n", variable, value, expected);
    _exit(2);
}

static const char *read_text(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value ? sim_copy_text(value) : NULL;
}

static int64_t read_number(const char *variable, int64_t fallback, int64_t least)
{
    const char *value = getenv(variable);
    if (!value || !*value)
        return fallback;
    char *end;
    errno = 0;
    long long number = strtoll(value, &end, 10);
    if (errno || *end || number < least)
        sim_reject_control(variable, value, "a whole number in range");
    return number;
}

static int read_choice(const char *variable, const char *words)
{
    const char *value = getenv(variable);
    if (!value || !*value)
        return 0;
    const char *word = words;
    for (int index = 0; *word; index++) {
        size_t length = strcspn(word, "|");
        if (length == strlen(value) && strncmp(word, value, length) == 0)
            return index;
        word += length + (word[length] == '|');
    }
    sim_reject_control(variable, value, words);
}

static void read_controls(void)
{
    int saved_errno = errno;
#define READ_NUMBER(field, ...) controls.field = read_number(__VA_ARGS__);
#define READ_CHOICE(field, ...) controls.field = read_choice(__VA_ARGS__);
#define READ_TEXT(field, ...) controls.field = read_text(__VA_ARGS__);
    SIM_CONTROLS(READ_NUMBER, READ_CHOICE, READ_TEXT)
    errno = saved_errno;
}

const struct sim_controls *sim_controls(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_controls);
    return &controls;
}
