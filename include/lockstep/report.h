/* Results as a read-only tree shaped like JSON, so that a release can add keys and break nobody. */
#ifndef LOCKSTEP_REPORT_H
#define LOCKSTEP_REPORT_H

#include <stddef.h>

#include "lockstep/status.h"

typedef struct ls_report ls_report;

/* Every reader accepts NULL, so lookups chain. A child lives as long as its root. */

/* The child of an object under `key`, or NULL. */
LS_API const ls_report *ls_report_get(const ls_report *report, const char *key);

/* The children of a list or an object, in order. A list has no keys. */
LS_API size_t ls_report_count(const ls_report *report);
LS_API const ls_report *ls_report_at(const ls_report *report, size_t index);
LS_API const char *ls_report_key_at(const ls_report *report, size_t index);

/* The value under `key`, or of `report` itself if `key` is NULL. Flags count as 0 and 1.
 * What is absent, undefined or of another type gives NaN or NULL. */
LS_API double ls_report_number(const ls_report *report, const char *key);
LS_API const char *ls_report_text(const ls_report *report, const char *key);

/* Writes one line of JSON, like snprintf: returns the full length and always terminates. */
LS_API size_t ls_report_json(const ls_report *report, char *buffer, size_t size);

/* Destroys a root that a call handed over. */
LS_API void ls_report_destroy(ls_report *report);

#endif
