/* Rows encoded for a graph. A row's inputs lie together, so a shuffled batch reads few cache lines.
 */
#ifndef LS_DATA_ENCODE_EXAMPLES_H
#define LS_DATA_ENCODE_EXAMPLES_H

#include "base/numbers.h"
#include "data/encode/drift.h"
#include "data/io/spill_file.h"
#include "graph/feed.h"

/* Starts as {0}. Release it after a failure too. */
typedef struct ls_examples {
    size_t rows;
    ls_feed *feeds;  /* one for each transform, and then the extra ones */
    size_t *widths;  /* values in a row of each feed */
    size_t *offsets; /* bytes from the start of a record to each feed */
    size_t feed_count;
    ls_drift drift; /* of rows that were encoded to be scored */
    size_t record_size;
    char *records; /* NULL if they are on disk */
    ls_spill_file disk;

    ls_arena arena;
} ls_examples;

/* What a transform gives for a row. */
typedef struct ls_extent {
    size_t width;
    bool bytes; /* pixels stay a quarter of the size, and are scaled as each batch is gathered */
} ls_extent;

/* What a row is made of. */
typedef struct ls_recipe {
    const ls_features *features;
    const size_t *extra_widths; /* of feeds that the caller fills, such as labels */
    size_t extra_count;
} ls_recipe;

/* With no extents, a column's `shape` is its longest list. */
ls_status ls_examples_lay_out(ls_recipe recipe, const ls_extent *extents, ls_examples *examples,
                              ls_error *err);

/* Then one of these makes room: in memory, or where the budget allows. The examples borrow the
 * budget. */
ls_status ls_examples_allocate(ls_examples *examples, size_t rows, ls_error *err);
ls_status ls_examples_reserve(ls_examples *examples, size_t rows, const ls_budget *budget,
                              ls_error *err);

/* Lays them out as the others are, and makes room. */
ls_status ls_examples_reserve_like(const ls_examples *others, size_t rows, const ls_budget *budget,
                                   ls_examples *examples, ls_error *err);

/* Fills a run of records. It starts as {examples, first row}. Threads may each have one. */
typedef struct ls_record_writer {
    const ls_examples *examples;
    size_t next;
    ls_buffer unwritten; /* the caller releases it */
} ls_record_writer;

/* Gives the next record, zeroed, to fill before the next call. After the last comes `flush`. */
ls_status ls_records_add(ls_record_writer *writer, char **record, ls_error *err);
ls_status ls_records_flush(ls_record_writer *writer, ls_error *err);

/* Points to some records: where they lie in memory, or else in `room`. Threads may call it at once.
 */
ls_status ls_examples_read(const ls_examples *examples, ls_range rows, ls_buffer *room,
                           const char **records, ls_error *err);

/* Gives all the records in order, some at a time. */
typedef void ls_records_visitor(void *context, const char *records, size_t count);
ls_status ls_examples_visit(const ls_examples *examples, ls_records_visitor *visit, void *context,
                            ls_error *err);

/* The same, and keeps what the editor changes. */
typedef void ls_records_editor(void *context, char *records, size_t count);
ls_status ls_examples_edit(const ls_examples *examples, ls_records_editor *edit, void *context,
                           ls_error *err);

void ls_examples_release(ls_examples *examples);

/* For examples in memory. */
static inline void *ls_examples_at(const ls_examples *examples, size_t feed, size_t row)
{
    return examples->records + examples->offsets[feed] + row * examples->record_size;
}

/* So few rows stay in memory whatever the budget. */
enum { LS_FEW_EXAMPLES = 256 };

#endif
