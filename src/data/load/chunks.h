/* All the rows of some data, as a run of tables that each take little memory. Where one chunk ends
 * and the next begins depends on the format, so no result may depend on it. */
#ifndef LS_DATA_LOAD_CHUNKS_H
#define LS_DATA_LOAD_CHUNKS_H

#include "base/progress_hook.h"
#include "base/wire.h"
#include "data/columns/options.h"
#include "data/formats/formats.h"
#include "data/io/spill_file.h"

/* In the spill file, a chunk is a frame and then `column_count` columns, each starting at one of
 * the cuts. */
typedef struct ls_chunk_entry {
    size_t first_row, rows, first_cut, column_count;
} ls_chunk_entry;

/* Starts as {0}, or else from ls_chunks_of. Threads may load from it together. */
typedef struct ls_chunks {
    size_t rows, count;
    bool large; /* enough for several chunks, whether or not the reader came to cut one */
    const ls_table *whole; /* borrowed rows in memory, as the only chunk; or NULL, and then */
    ls_table metadata;     /* has every column, and what is known of all the rows, but no cells */
    ls_buffer list;        /* of ls_chunk_entry */
    ls_buffer held;        /* of ls_table: every chunk, while they fit in memory */
    uint64_t held_bytes;
    ls_spill_file spill;            /* or else they are all here */
    ls_dictionary order;            /* the names of the columns as the spill file has them */
    ls_buffer cuts;                 /* of uint64_t offsets */
    const char *missing;            /* for each table */
    const ls_data_options *options; /* by which they are being parsed */

    ls_progress_hook progress; /* the data's */
    size_t weightless_rows;    /* that were left out */

    const char *cache; /* the file that keeps them for later runs, or NULL */
    bool reused;       /* an earlier run made it */
} ls_chunks;

static inline ls_chunks ls_chunks_of(const ls_table *whole, const char *missing)
{
    return (ls_chunks){
        .rows = whole->rows, .count = 1, .large = false, .whole = whole, .missing = missing};
}

/* A table that names the columns, and counts the skipped rows. */
static inline const ls_table *ls_chunks_metadata(const ls_chunks *chunks)
{
    return chunks->whole ? chunks->whole : &chunks->metadata;
}

/* It may take the cells that the table owns. `room` is scratch, which the caller releases. */
ls_status ls_chunks_add(ls_chunks *chunks, ls_table *table, ls_writer *room, ls_error *err);

/* Gives a chunk with all the columns of `metadata`, or `only` that one. Those whose text the filter
 * keeps have it. It may borrow from the chunks. Release the table after a failure too. */
ls_status ls_chunks_load(const ls_chunks *chunks, size_t index, const ls_column *only,
                         ls_text_filter filter, ls_table *table, ls_error *err);

/* Gives the rows that a reader passes on as ls_chunks_load would, but without storing them. It
 * borrows their cells. The pool may be NULL. */
ls_status ls_chunk_view(const ls_table *parsed, ls_text_filter filter, ls_pool *pool,
                        ls_table *table, ls_error *err);

/* Loads each chunk in turn as ls_chunks_load does. */
typedef ls_status ls_chunk_visitor(void *context, ls_table *chunk, ls_error *err);
ls_status ls_chunks_visit(const ls_chunks *chunks, const ls_column *only, ls_text_filter filter,
                          ls_chunk_visitor *visit, void *context, ls_error *err);

void ls_chunks_release(ls_chunks *chunks);

#endif
