/* Reads an object from front to back, while threads fetch the blocks that come next. */
#ifndef LS_REMOTE_READER_H
#define LS_REMOTE_READER_H

#include "base/error.h"

typedef struct ls_object_reader ls_object_reader;

/* It borrows the URL. */
ls_status ls_object_reader_open(const char *url, ls_object_reader **out, ls_error *err);
void ls_object_reader_close(ls_object_reader *reader);

/* Reads until `size` bytes have come or the object ends. */
ls_status ls_object_read(ls_object_reader *reader, void *bytes, size_t size, size_t *got,
                         ls_error *err);

/* Copies a whole object into an empty file. */
ls_status ls_object_download(const char *url, int descriptor, ls_error *err);

#endif
