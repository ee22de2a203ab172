/* Rows to train on or to score: files, a frame that is borrowed, or columns that are copied. */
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

/* Makes the one row that those calls have added so far the context of `rows` rows, such as a user
 * who is to be scored with many items. Later columns have that many rows. Predicting encodes the
 * context once for each block of rows, and gives the bits that it would for copies of it. */
LS_API void ls_data_share_row(ls_data *data, size_t rows);

/* The next four build a frame, which is never copied whole. Its columns are in the order of the
 * calls, and must have the same count of rows. */

/* Adds the rows of a stream of record batches. It reads the stream to its end and releases it,
 * after a mistake too. The batches are not copied: they are held until the data is destroyed. */
LS_API void ls_data_add_arrow(ls_data *data, struct ArrowArrayStream *stream);

/* Likewise adds a stream of plain arrays as one column. Columns can stand beside each other, and
 * beside one stream of record batches. */
LS_API void ls_data_add_arrow_column(ls_data *data, const char *name,
                                     struct ArrowArrayStream *stream);

typedef enum ls_number_type {
    LS_NUMBER_INT8 = 0,
    LS_NUMBER_INT16 = 1,
    LS_NUMBER_INT32 = 2,
    LS_NUMBER_INT64 = 3,
    LS_NUMBER_UINT8 = 4,
    LS_NUMBER_UINT16 = 5,
    LS_NUMBER_UINT32 = 6,
    LS_NUMBER_UINT64 = 7,
    LS_NUMBER_FLOAT32 = 8, /* read as its shortest decimal text would be, as in a file */
    LS_NUMBER_FLOAT64 = 9
} ls_number_type;

/* Adds a column that stays where it is, so it must outlive the data and not change. Each row has
 * `width` values side by side, and starts `stride` bytes after the one before. NaN is missing. */
LS_API void ls_data_borrow_numbers(ls_data *data, const char *name, ls_number_type type,
                                   const void *values, size_t rows, size_t width, ptrdiff_t stride);

/* The same for a column of zeros that has `count` values at these rising `positions`. */
LS_API void ls_data_borrow_sparse(ls_data *data, const char *name, ls_number_type type,
                                  const void *values, const int32_t *positions, size_t count,
                                  size_t rows);

/* Later releases may add stages. */
typedef enum ls_stage {
    LS_STAGE_READING = 0,
    LS_STAGE_ANALYSING = 1, /* the passes that choose columns and validation rows; no counts */
    LS_STAGE_ENCODING = 2,
    LS_STAGE_SCORING = 3
} ls_stage;

/* Hears that `rows` of `total` have passed the stage; the total is 0 while it is unknown. To cancel
 * the call, which then gives LS_INTERRUPTED, return false from then on. It may be called from
 * several of the library's threads at once, so it should do little. */
typedef bool ls_progress_fn(void *context, ls_stage stage, uint64_t rows, uint64_t total);

/* Has each call that takes the data report to the function, for every few megabytes that it reads
 * and every few thousand rows that it scores. Training's steps go to the estimator's listeners. */
LS_API void ls_data_set_progress_fn(ls_data *data, ls_progress_fn *progress_fn, void *context);

/* Reads the data, and reports its `rows` and how training would use each of its `columns`. */
LS_API ls_status ls_data_inspect(const ls_data *data, const ls_settings *settings, ls_report **out,
                                 ls_error *err);

#endif
