#include "distribute/placement/placement.h"

#include <math.h>

#include "base/numbers.h"
#include "base/text/text.h"

static const double most_steps = 1e15;

ls_status ls_pace_parse(const char *text, ls_pace *pace, ls_error *err)
{
    ls_text number = ls_text_of(text);
    const int suffix = number.length > 0 ? text[number.length - 1] : 0;
    const double unit = suffix == 's' ? 1 : suffix == 'm' ? 60 : suffix == 'h' ? 3600 : 0;
    number.length -= unit > 0;
    double value = 0;
    if (!ls_parse_number(number, &value) || value <= 0 || value > most_steps ||
        (unit == 0 && value != floor(value)))
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "--iterations-per-loop takes a count of steps, or a time such as 30s, 5m or "
                       "1h, not '%.40s'",
                       text);
    *pace = (ls_pace){.steps = unit > 0 ? 1 : (uint64_t)value, .seconds = value * unit};
    return LS_OK;
}

void ls_pace_record(ls_pace *pace, uint64_t steps, double seconds)
{
    if (pace->seconds == 0 || steps == 0) return;
    pace->step_seconds[pace->loops++ % LS_PACE_MEMORY] = seconds / (double)steps;
    const size_t known = ls_min(pace->loops, LS_PACE_MEMORY);
    double mean = 1e-9;
    for (size_t i = 0; i < known; i++)
        mean += pace->step_seconds[i] / (double)known;
    const double fitting = fmin(fmax(round(pace->seconds / mean), 1), most_steps);
    /* A count that is near enough is held, so that hooks come at a steady beat. */
    if (fabs(fitting - (double)pace->steps) > 0.1 * fitting) pace->steps = (uint64_t)fitting;
}
