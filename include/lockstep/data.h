/* Rows to train on or to score: files, Arrow streams, or columns copied from memory. */
#ifndef LOCKSTEP_DATA_H
#define LOCKSTEP_DATA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lockstep/arrow.h"
#include "lockstep/report.h"
#include "lockstep/settings.h"

typedef struct ls_data ls_data;

/* Returns NULL when out of memory. As with settings, the first mistake is kept and reported by
 * whichever call takes the data. Once it is complete, threads may share it. */
LS_API ls_data *ls_data_create(void);
LS_API void ls_data_destroy(ls_data *data);
LS_API ls_status ls_data_check(const ls_data *data, ls_error *err);

/* Adds a file, a directory, a glob, or "-" for standard input. The format (CSV, JSON, xlsx,
 * Parquet, TFRecord or IDX) comes from the content, as does that of an archive or compression
 * around it. Directories named KEY=VALUE become columns. Files are read by each call that takes the
 * data. */
LS_API void ls_data_add_files(ls_data *data, const char *path);

/* Gives the next IDX file its labels, as the column "label". */
LS_API void ls_data_add_labels(ls_data *data, const char *path);

/* Whether the data comes from this file, under any name or as standard input. */
LS_API bool ls_data_reads_file(const ls_data *data, const char *path);

/* Each adds a column of `rows` × `width` row-major values. NaN, NULL and "" are missing. A width
 * above 1 makes an array of numbers, or a list of categories. Text is split at a list's separator
 * only at a width of 1, so keep to one form. Give ids that a double cannot hold as text. */
LS_API void ls_data_add_floats(ls_data *data, const char *name, const float *values, size_t rows,
                               size_t width);
LS_API void ls_data_add_doubles(ls_data *data, const char *name, const double *values, size_t rows,
                                size_t width);
LS_API void ls_data_add_text(ls_data *data, const char *name, const char *const *values,
                             size_t rows, size_t width);

/* Adds the rows of a stream of record batches. It reads the stream to its end and releases it,
 * after a mistake too. The batches are not copied: they are held until the data is destroyed. */
LS_API void ls_data_add_arrow(ls_data *data, struct ArrowArrayStream *stream);

/* Reads the data, and reports its `rows` and how training would use each of its `columns`. */
LS_API ls_status ls_data_inspect(const ls_data *data, const ls_settings *settings, ls_report **out,
                                 ls_error *err);

#endif
