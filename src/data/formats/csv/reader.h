/* The reader of one file's rows, as shares.c drives it. */
#ifndef LS_DATA_FORMATS_CSV_READER_H
#define LS_DATA_FORMATS_CSV_READER_H

#include "data/formats/csv/head.h"

typedef struct ls_csv_reader ls_csv_reader;

/* Where rows go. */
typedef struct ls_csv_target {
    ls_table *table;
    ls_filler *fillers; /* by field */
    size_t line;        /* of the next record */
} ls_csv_target;

/* Adds all the whole records of a text that starts with one, and gives the bytes that they took.
 * `ended` says that nothing follows it. */
ls_status ls_csv_read_span(ls_csv_reader *in, ls_csv_target *to, ls_text text, bool ended,
                           size_t *taken, ls_error *err);

/* Gives any rows to the table's sink. */
ls_status ls_csv_pass_on(const ls_csv_head *head, const ls_csv_target *to, ls_error *err);

/* A file whose head has been read. */
typedef struct ls_csv_file {
    ls_csv_reader *reader;
    ls_decoder *decoder;
    const ls_csv_head *head;
    ls_csv_target *target;
    const ls_data_options *options;
    bool has_threads; /* so that alone, it would fetch text while it parses */
} ls_csv_file;

/* Reads as much of the file as can be divided with the group of the table's sink, which may be
 * none of it. The decoder is left at the start of a record. */
ls_status ls_csv_read_shares(const ls_csv_file *file, ls_error *err);

#endif
