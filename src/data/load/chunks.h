/* All the rows of some data, as a run of tables that each take little memory. Where one part ends
 * and the next begins depends on the format, so no result may depend on it. */
#ifndef LS_DATA_LOAD_CHUNKS_H
#define LS_DATA_LOAD_CHUNKS_H

#include "base/wire.h"
#include "data/formats/readers.h"
#include "data/io/spill_file.h"

/* On the shelf, a part is a frame and then `column_count` columns, each starting at one of the
 * cuts. */
typedef struct ls_part_entry {
    size_t first_row, rows, first_cut, column_count;
} ls_part_entry;

/* Starts as {0}, or else from ls_parts_of. Threads may load from it together. */
typedef struct ls_parts {
    size_t rows, count;
    bool large;            /* enough for several parts, whether or not the reader came to cut one */
    const ls_table *whole; /* borrowed rows in memory, as the only part; or NULL, and then */
    ls_table outline;      /* has every column, and what is known of all the rows, but no cells */
    ls_buffer list;        /* of ls_part_entry */
    ls_buffer held;        /* of ls_table: every part, while they fit in memory */
    uint64_t held_bytes;
    ls_shelf shelf;      /* or else they are all here */
    ls_dictionary order; /* the names of the columns as the shelf has them */
    ls_buffer cuts;      /* of uint64_t offsets */
    const char *missing; /* for each table */

    size_t weightless_rows; /* that were left out */

    const char *cache; /* the file that keeps them for later runs, or NULL */
    bool reused;       /* an earlier run made it */
} ls_parts;

static inline ls_parts ls_parts_of(const ls_table *whole, const char *missing)
{
    return (ls_parts){whole->rows, 1, false, whole, .missing = missing};
}

/* A table that names the columns, and counts the skipped rows. */
static inline const ls_table *ls_parts_outline(const ls_parts *parts)
{
    return parts->whole ? parts->whole : &parts->outline;
}

/* It may take the cells that the table owns. `room` is scratch, which the caller releases. */
ls_status ls_parts_add(ls_parts *parts, ls_table *table, ls_writer *room, ls_error *err);

/* Gives a part with all the outline's columns, or `only` that one. Those whose text the filter
 * keeps have it. It may borrow from the parts. Release the table after a failure too. */
ls_status ls_parts_load(const ls_parts *parts, size_t index, const ls_column *only,
                        ls_text_filter filter, ls_table *table, ls_error *err);

/* The filter for a visit that wants only numbers. */
ls_text_filter ls_no_text(void);

/* Loads each part in turn like that. */
typedef ls_status ls_part_visitor(void *context, ls_table *part, ls_error *err);
ls_status ls_parts_visit(const ls_parts *parts, const ls_column *only, ls_text_filter filter,
                         ls_part_visitor *visit, void *context, ls_error *err);

void ls_parts_release(ls_parts *parts);

#endif
