/* Writes and removes objects. Readers see the old object or the whole new one. */
#ifndef LS_REMOTE_UPLOAD_H
#define LS_REMOTE_UPLOAD_H

#include "base/text/text.h"
#include "remote/http/patience.h"

/* Refuses a URL that is not in a bucket. */
ls_status ls_require_bucket(const char *url, ls_error *err);

ls_status ls_object_put(const char *url, ls_text bytes, ls_haste haste, ls_error *err);

/* Sends a file as it is now, in parts if it is large. */
ls_status ls_object_upload(const char *url, int descriptor, ls_haste haste, ls_error *err);

/* One that is not there is no failure. */
ls_status ls_object_remove(const char *url, ls_haste haste, ls_error *err);

#endif
