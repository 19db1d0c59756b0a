/* Parsers for the settings' values. Each returns NULL, or a phrase that says what is wrong. */
#ifndef SP_SETTINGS_VALUES_H
#define SP_SETTINGS_VALUES_H

#include "settings/settings.h"

/* Far beyond any job, and small enough that no sum or product of steps and EVERY overflows. */
#define SP_LARGEST_STEP UINT64_C(999999999999)

/* The phrase for a number that is 0, for the callers that allow one. */
extern SP_HIDDEN const char sp_not_zero[];

const char *sp_parse_ranges(const char *value, sp_ranges *ranges);
const char *sp_parse_schedule(const char *value, struct sp_schedule *schedule);
/* Changes `omitted`, a set of enum sp_collectable, by each item in turn. */
const char *sp_parse_collect(const char *value, unsigned *omitted);
const char *sp_parse_count(const char *value, uint64_t least, uint64_t most, uint64_t *count);
/* A positive decimal number, such as 0.5, multiplied by `unit`. */
const char *sp_parse_amount(const char *value, uint64_t unit, uint64_t *amount);
/* As in 500ms, 1.5s or 5min. With no unit, seconds. */
const char *sp_parse_time(const char *value, uint64_t *ns);
const char *sp_parse_slow(const char *value, struct sp_slow_rule *rule);
/* `words` ends with NULL. */
const char *sp_parse_keyword(const char *value, const char *const *words, int *index);

#endif
