/* Lengths of time and times of day, as seconds. */
#ifndef LS_DATA_VALUES_DURATIONS_H
#define LS_DATA_VALUES_DURATIONS_H

#include "base/text/text.h"

/* Reads 13:05, 13:05:00.25, "2 days 01:30:00" as pandas, Python and databases write it, and ISO
 * 8601's P2DT1H30M. The result is the double that the seconds would give, written out. */
bool ls_parse_duration(ls_text text, double *seconds);

#endif
