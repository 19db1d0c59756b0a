#include "cli/message.h"

#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"

#include <stdio.h>

static int refused = SP_STATUS_USAGE, failed = SP_STATUS_FAILED;

void sp_message_set_status(int status)
{
    refused = failed = status;
}

static void write_message(const char *label, const char *format, va_list arguments)
{
    struct sp_text message = {0};
    sp_text_add(&message, label);
    sp_text_vformat(&message, format, arguments);
    (void)fflush(stdout);
    sp_log_write(SP_LOG_QUIET, sp_text_string(&message));
    sp_text_free(&message);
}

#define WRITE_MESSAGE(label, format)             \
    do {                                         \
        va_list arguments;                       \
        va_start(arguments, format);             \
        write_message(label, format, arguments); \
        va_end(arguments);                       \
    } while (0)

void sp_say(const char *format, ...)
{
    WRITE_MESSAGE("", format);
}

void sp_warn(const char *format, ...)
{
    WRITE_MESSAGE("warning: ", format);
}

void sp_refuse(const char *format, ...)
{
    WRITE_MESSAGE("", format);
    exit(refused);
}

void sp_fail(const char *format, ...)
{
    WRITE_MESSAGE("", format);
    exit(failed);
}
