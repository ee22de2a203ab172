/* Rows encoded for a graph. A row's inputs lie together, so a shuffled batch reads few cache lines.
 */
#ifndef LS_DATA_EXAMPLES_H
#define LS_DATA_EXAMPLES_H

#include "backend/program.h"
#include "data/features.h"
#include "data/table.h"

/* Starts as {0}. */
typedef struct ls_examples {
    size_t rows;
    ls_feed *feeds; /* one for each feature, and then the extra ones */
    size_t *widths; /* values in a row of each feed */
    size_t feed_count;
    char *records;
    size_t record_size;
    ls_arena arena;
} ls_examples;

/* Also leaves room for `extra` feeds of one value, such as a label, for the caller to fill. Release
 * the examples after a failure too. They borrow nothing. */
ls_status ls_examples_encode(ls_table *table, const ls_features *features, size_t extra,
                             ls_examples *examples, ls_error *err);
void ls_examples_release(ls_examples *examples);

static inline void *ls_examples_at(const ls_examples *examples, size_t feed, size_t row)
{
    const size_t offset = (size_t)((const char *)examples->feeds[feed].data - examples->records);
    return examples->records + offset + row * examples->record_size;
}

#endif
