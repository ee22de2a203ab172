/* What a file format provides, and the call that reads files of any format. To add one, define
 * `const ls_format ls_NAME_format` in a file of its own, and add NAME to the table in formats.c. */
#ifndef LS_DATA_FORMATS_FORMATS_H
#define LS_DATA_FORMATS_FORMATS_H

#include "data/columns/options.h"
#include "data/io/charset.h"
#include "data/io/shared_pool.h"
#include "data/table/table.h"

/* A column with very many distinct numbers is stored as numbers, unless this says that its text
 * matters. A schema answers from the options, and a trained model from its feature columns. */
typedef struct ls_text_filter {
    bool (*keeps_text)(const void *context, const char *column);
    const void *context;
} ls_text_filter;

/* The filter {0} keeps none. */
static inline bool ls_keeps_text(ls_text_filter filter, const char *column)
{
    return filter.keeps_text && filter.keeps_text(filter.context, column);
}

typedef struct ls_read_request {
    ls_stream *stream;
    ls_decoder *text;           /* on that stream, for LS_SNIFF_TEXT */
    struct ls_archive *archive; /* likewise, for LS_SNIFF_ZIP_MEMBER */
    const char *labels;         /* the path that --labels gives, or NULL */
    const ls_data_options *options;
    ls_text_filter filter;
    ls_table *table;
} ls_read_request;

/* What `sniff` is given: the start of the decompressed bytes, the path of each member of a zip
 * archive, or the start of the text as UTF-8. They are tried in this order. */
typedef enum ls_sniffed { LS_SNIFF_BYTES, LS_SNIFF_ZIP_MEMBER, LS_SNIFF_TEXT } ls_sniffed;

typedef struct ls_format {
    const char *name;
    ls_sniffed sniffs;
    bool (*sniff)(ls_text start); /* NULL accepts anything */
    /* Adds one file's rows to the table, which may hold the rows and columns of earlier files. */
    ls_status (*read)(const ls_read_request *request, ls_error *err);
    bool is_lenient;       /* `sniff` may accept the text formats of foreign.h, so those go first */
    bool has_header;       /* a file with no rows still names its columns */
    bool has_empty_shards; /* among several files, one of 0 bytes is valid */
    bool takes_labels;     /* from a second file */
    bool adds_columns;     /* any row may bring a new one */
} ls_format;

/* Gives a reader the threads that it wants: NULL for one, those of the table's sink, or else a new
 * pool in `own` too, which the reader destroys. */
ls_status ls_reader_pool(const ls_table *table, size_t threads, ls_pool **own, ls_pool **out,
                         ls_error *err);

/* Reads files of one format into an empty table, and gives it at least one row. `labels` is NULL or
 * has a path for each file. The table borrows the paths. */
ls_status ls_read_files(const char *const *paths, const char *const *labels, size_t count,
                        const ls_data_options *options, ls_text_filter filter, ls_table *table,
                        ls_error *err);

#endif
