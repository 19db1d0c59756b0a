/* Progress on a terminal's stderr. Work that is quick shows none. */
#ifndef SP_CLI_METER_H
#define SP_CLI_METER_H

#include <stdbool.h>
#include <stdint.h>

struct sp_meter {
    const char *label;
    uint64_t total, due_ns;
    bool is_shown;
};

struct sp_meter sp_meter_start(const char *label, uint64_t total);
void sp_meter_show(struct sp_meter *meter, uint64_t done);
/* Erases it. */
void sp_meter_end(struct sp_meter *meter);

#endif
