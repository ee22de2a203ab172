/* The forms that a request's rows come in. Each fills a batch, and passes over columns that the
 * model does not take. */
#ifndef SERVE_ROWS_READERS_H
#define SERVE_ROWS_READERS_H

#include "base/tokens.h"
#include "rows/batch.h"

/* json_rows.c. The keys of nested objects are joined by dots. */

/* An object of the columns that every row shares. It must come first. */
bool read_json_context(batch *to, const token *context);

/* A list with an object for each row, or with plain values for a model of one column. */
bool read_json_rows(batch *to, const token *rows);

/* An object with a list for each column, or one list for a model of one column. */
bool read_json_columns(batch *to, const token *columns);

/* One value, which is no list, for the column's open row. */
bool read_json_value(batch *to, batch_column *column, const token *value);

/* tensors.c: the Open Inference Protocol's `inputs`, and the bytes that follow its JSON. */
bool read_tensors(batch *to, const token *inputs, span binary);

/* csv.c: RFC 4180, with a header. */
bool read_csv(batch *to, span text);

/* arrow.c: Arrow's IPC stream, or its file. */
bool read_arrow(batch *to, span bytes);

#endif
