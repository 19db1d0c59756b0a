#include "settings/scan.h"
#include "settings/values.h"

enum parameter {
    WAIT,
    WARMUP,
    ACTIVE,
    REPEAT,
    SKIP_FIRST,
    SKIP_FIRST_WAIT,
    PARAMETERS
};

static const char *const names[PARAMETERS] = {"wait",   "warmup",     "active",
                                              "repeat", "skip_first", "skip_first_wait"};

static const char *take_value(const char **at, enum parameter parameter, uint64_t *value)
{
    if (parameter == SKIP_FIRST_WAIT) {
        *value = sp_take(at, "true");
        if (*value || sp_take(at, "false"))
            return NULL;
    }
    return sp_take_number(at, SP_LARGEST_STEP, value);
}

static const char *take_parameter(const char **at, uint64_t *values, bool *given)
{
    for (enum parameter parameter = 0; parameter < PARAMETERS; parameter++) {
        if (!sp_take_key(at, names[parameter]))
            continue;
        if (given[parameter])
            return "a parameter is given twice";
        given[parameter] = true;
        return take_value(at, parameter, &values[parameter]);
    }
    return "expected NAME=NUMBER, where the names are wait, warmup, active, repeat, skip_first and "
           "skip_first_wait";
}

const char *sp_parse_schedule(const char *value, struct sp_schedule *schedule)
{
    /* The call may have been pasted whole from a training script. */
    bool is_call = sp_take(&value, "torch.profiler.schedule(") || sp_take(&value, "schedule(");
    uint64_t values[PARAMETERS] = {0};
    bool given[PARAMETERS] = {false};
    do {
        const char *problem = take_parameter(&value, values, given);
        if (problem)
            return problem;
    } while (sp_take(&value, ",") && *value && *value != ')');
    if ((is_call && !sp_take(&value, ")")) || *value)
        return "expected whole numbers, with commas between the parameters";
    if (values[ACTIVE] == 0)
        return "it needs active=N, the steps to capture, with N above 0";
    *schedule = (struct sp_schedule){
        .wait = values[WAIT],
        .warmup = values[WARMUP],
        .active = values[ACTIVE],
        .repeat = values[REPEAT],
        .skip_first = values[SKIP_FIRST],
        .skip_first_wait = values[SKIP_FIRST_WAIT] != 0,
    };
    return NULL;
}
