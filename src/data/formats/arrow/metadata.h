/* Parquet has no type for durations. Arrow's writers store them as integers, and put their own
 * schema, an IPC message in FlatBuffers, in the file's metadata. This reads the units from that. */
#ifndef LS_DATA_FORMATS_ARROW_METADATA_H
#define LS_DATA_FORMATS_ARROW_METADATA_H

#include "base/text/text.h"

/* Arrow's format string for a column of durations, or for the items of a list of them. NULL for any
 * other column, and for a message that is damaged. */
const char *ls_arrow_duration_format(ls_text message, size_t column);

#endif
