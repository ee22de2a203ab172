/* The files whose contents end up in a model or in its predictions, and so limit who may read
 * those. */
#ifndef LS_MODEL_SOURCE_FILES_H
#define LS_MODEL_SOURCE_FILES_H

#include "base/os/access.h"
#include "lockstep/data.h"
#include "settings/settings.h"

/* The data may be NULL. Rows in memory, or from a pipe, restrict nothing. */
void ls_access_restrict_by_data(ls_access *access, const ls_data *data, const char *destination);

/* By the files that hold the job's vocabularies: any job file that gave its columns or heads, and
 * those that they name. */
void ls_access_restrict_by_job(ls_access *access, const ls_settings *settings,
                               const char *destination);

#endif
