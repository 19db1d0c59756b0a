/* The command's messages, on stderr. Each line starts "stepprof:". */
#ifndef SP_CLI_MESSAGE_H
#define SP_CLI_MESSAGE_H

#include "base/compiler.h"

/* From now on, sp_refuse() and sp_fail() exit with this. */
void sp_message_set_status(int status);

SP_PRINTF(1) void sp_say(const char *format, ...);
SP_PRINTF(1) void sp_warn(const char *format, ...);
/* These end the process: the first for bad input, the second for anything else. */
SP_PRINTF(1) _Noreturn void sp_refuse(const char *format, ...);
SP_PRINTF(1) _Noreturn void sp_fail(const char *format, ...);

#endif
