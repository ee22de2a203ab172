/* Each reader adds the rows of one file to a table. The first file decides the columns, except in
 * TFRecords and JSON objects, where any row may bring a new one. */
#ifndef LS_DATA_FORMATS_READERS_H
#define LS_DATA_FORMATS_READERS_H

#include "data/columns/options.h"
#include "data/formats/csv/charset.h"
#include "data/table/table.h"

/* A column with very many distinct numbers is stored as numbers, unless this says that its text
 * matters. */
typedef struct ls_text_filter {
    bool (*keeps_text)(const void *context, const char *column);
    const void *context;
} ls_text_filter;

typedef struct ls_read_request {
    ls_stream *stream;
    ls_decoder *text;           /* on that stream, for a format of text */
    struct ls_archive *archive; /* likewise, for a workbook */
    const char *labels;         /* the path of an IDX file's labels, or NULL */
    const ls_data_options *options;
    ls_text_filter filter;
    ls_table *table;
} ls_read_request;

ls_status ls_read_csv(const ls_read_request *request, ls_error *err);

/* Reads what data/formats/grid.h has written. */
ls_status ls_read_grid(const ls_read_request *request, ls_byte_source grid, ls_error *err);

/* JSON has a row in each of its objects, or else in each of its arrays. */
bool ls_is_json_objects(ls_text start);
ls_status ls_read_json_objects(const ls_read_request *request, ls_error *err);
bool ls_is_json_arrays(ls_text start);
ls_status ls_read_json_arrays(const ls_read_request *request, ls_error *err);

/* The member that makes a zip archive a workbook. */
#define LS_XLSX_WORKBOOK "xl/workbook.xml"
ls_status ls_read_xlsx(const ls_read_request *request, ls_error *err);

bool ls_is_parquet(ls_text start);
ls_status ls_read_parquet(const ls_read_request *request, ls_error *err);

/* The columns are kept in order of name. */
bool ls_is_tfrecord(ls_text start);
ls_status ls_read_tfrecord(const ls_read_request *request, ls_error *err);

/* The arrays become the column "input", and those of the labels "label". */
bool ls_is_idx(ls_text start);
ls_status ls_read_idx(const ls_read_request *request, ls_error *err);

#endif
