/* Splits a stream into records and fields by RFC 4180. It also takes bare LF or CR line ends,
 * spaces round a quoted field, and a quote inside an unquoted one. */
#ifndef LS_DATA_CSV_RECORDS_H
#define LS_DATA_CSV_RECORDS_H

#include "base/text.h"
#include "data/stream.h"

enum { LS_LONGEST_RECORD = 64 << 20 };

/* Starts as {.stream = stream}. */
typedef struct ls_csv {
    ls_stream *stream;
    size_t line; /* where the record starts, from 1 */
    size_t lines_read;
    ls_buffer fields; /* of ls_text, valid until the next record */
} ls_csv;

/* Reads the next record. At the end it has no fields. */
ls_status ls_csv_next(ls_csv *csv, ls_error *err);

static inline size_t ls_csv_field_count(const ls_csv *csv)
{
    return csv->fields.size / sizeof(ls_text);
}

static inline ls_text ls_csv_field(const ls_csv *csv, size_t index)
{
    return ((const ls_text *)csv->fields.data)[index];
}

#endif
