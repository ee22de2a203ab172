/* Names the formats that people try and that are not read, each with a way to convert it. */
#ifndef LS_DATA_FORMATS_FOREIGN_H
#define LS_DATA_FORMATS_FOREIGN_H

#include "base/text/text.h"

/* Each fails if the file is such a format: by its first bytes, by the start of its text, or by the
 * path of a member of a zip archive. */
ls_status ls_refuse_foreign_bytes(const char *file, ls_text start, ls_error *err);
ls_status ls_refuse_foreign_text(const char *file, ls_text start, ls_error *err);
ls_status ls_refuse_foreign_zip(const char *file, const char *member, ls_error *err);

#endif
