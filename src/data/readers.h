/* Each reader adds the rows of one file to a table. The first file decides the columns.
 * `settings` may be NULL. */
#ifndef LS_DATA_READERS_H
#define LS_DATA_READERS_H

#include "base/settings.h"
#include "data/stream.h"
#include "data/table.h"

/* A column with very many distinct numbers is stored as numbers, unless this says that its text
 * matters. */
typedef struct ls_text_filter {
    bool (*keeps_text)(const void *context, const char *column);
    const void *context;
} ls_text_filter;

ls_status ls_read_csv(ls_stream *stream, const ls_settings *settings, ls_text_filter filter,
                      ls_table *table, ls_error *err);

bool ls_is_parquet(const ls_stream *stream);
ls_status ls_read_parquet(ls_stream *stream, const ls_settings *settings, ls_text_filter filter,
                          ls_table *table, ls_error *err);

/* Any record may bring a new column, and the columns are kept in order of name. */
bool ls_is_tfrecord(const ls_stream *stream);
ls_status ls_read_tfrecord(ls_stream *stream, const ls_settings *settings, ls_text_filter filter,
                           ls_table *table, ls_error *err);

bool ls_is_idx(const ls_stream *stream);

/* The arrays become the column "input", and those of `labels`, which may be NULL, "label". */
ls_status ls_read_idx(ls_stream *stream, const char *labels, ls_table *table, ls_error *err);

#endif
