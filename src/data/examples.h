/* Rows encoded for a graph. A row's inputs lie together, so a shuffled batch reads few cache lines.
 */
#ifndef LS_DATA_EXAMPLES_H
#define LS_DATA_EXAMPLES_H

#include "backend/program.h"
#include "data/features.h"
#include "data/reading.h"

/* Starts as {0}. */
typedef struct ls_examples {
    size_t rows;
    ls_feed *feeds;  /* one for each source, and then the extra ones */
    size_t *widths;  /* values in a row of each feed */
    size_t *offsets; /* bytes from the start of a record to each feed */
    size_t feed_count;
    json_t
        *unseen; /* by column, the count of values outside its vocabulary; NULL if there are none */
    char *records;
    size_t record_size;
    ls_arena arena;
} ls_examples;

/* What a row is made of. */
typedef struct ls_recipe {
    const ls_features *features;
    const size_t *extra_widths; /* of feeds that the caller fills, such as labels */
    size_t extra_count;
    ls_shuffle shuffle;
} ls_recipe;

/* Release the examples after a failure too. They borrow nothing. */
ls_status ls_examples_encode(ls_table *table, ls_recipe recipe, ls_examples *examples,
                             ls_error *err);
void ls_examples_release(ls_examples *examples);

/* The same in three parts, for rows that come later. A column's `shape` is then its longest list.
 */
ls_status ls_examples_lay_out(ls_recipe recipe, ls_examples *examples, ls_error *err);
ls_status ls_examples_allocate(ls_examples *examples, size_t rows, ls_error *err);
ls_status ls_examples_fill(ls_table *table, const ls_features *features, size_t first_row,
                           const ls_examples *examples, ls_error *err);

static inline void *ls_examples_at(const ls_examples *examples, size_t feed, size_t row)
{
    return examples->records + examples->offsets[feed] + row * examples->record_size;
}

#endif
