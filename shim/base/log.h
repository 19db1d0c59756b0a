/* Messages for the user. Each line goes to stderr, starting "stepprof:". */
#ifndef SP_BASE_LOG_H
#define SP_BASE_LOG_H

#include "base/compiler.h"

#include <stddef.h>

enum sp_log_level {
    SP_LOG_QUIET, /* shown at every level: why there will be no ledger to read the reason in */
    SP_LOG_INFO,
    SP_LOG_DEBUG,
};

void sp_log_set_level(enum sp_log_level level);

/* From now on `defer` takes each message, so that no caller waits on stderr. NULL undoes it. */
void sp_log_set_deferral(void (*defer)(enum sp_log_level level, const char *message));

/* Keeps errno. A message may have several lines. */
SP_PRINTF(2) void sp_log(enum sp_log_level level, const char *format, ...);

/* Writes to stderr now, if the level allows. */
void sp_log_write(enum sp_log_level level, const char *message);
/* Async-signal-safe, and raises no signal. Gives up on a stderr that takes nothing for 2 s. */
void sp_log_write_raw(const char *bytes, size_t count);

#endif
