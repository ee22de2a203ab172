/* The task retrieval. Every row is a match of a user and an item, and the model learns a softmax
 * over all items from those of the batch. docs/reference/two-tower.md has the formula.
 *
 * A row's label is its item's key, by its raw cells: items that share the slot for unknown words
 * are still counted apart. */
#ifndef LS_MODEL_MATCHES_H
#define LS_MODEL_MATCHES_H

#include "data/load/chunks.h"
#include "data/load/split.h"
#include "graph/graph.h"

/* The head's feed: a number above 0 for the item, and the logarithm of its share of the rows. */
enum { LS_MATCH_WIDTH = 2 };

/* The batch is scored against itself, in the square of its size. */
enum { LS_LARGEST_MATCHED_BATCH = 8192 };

/* Gives each row's item key, as a whole number that a double holds. */
ls_status ls_read_item_keys(ls_table *chunk, const ls_data_options *options, double *keys,
                            ls_error *err);

/* Starts as {0}. Release it after a failure too. */
typedef struct ls_item_counts {
    ls_dictionary keys;
    ls_buffer counts; /* of uint32_t, in the order of the keys */
    size_t rows;
} ls_item_counts;

/* Counts the rows that the split does not hold out. */
ls_status ls_count_items(const ls_chunks *chunks, ls_text_filter filter,
                         const ls_data_options *options, ls_split split, ls_item_counts *out,
                         ls_error *err);
void ls_item_counts_release(ls_item_counts *counts);

/* An item that was not counted gets a share of 1, as only training reads it. */
void ls_write_match(const ls_item_counts *counts, double key, float *feed);

/* Each row's loss, from the two towers' vectors and that feed. */
ls_tensor *ls_match_losses(ls_graph *graph, ls_tensor *const towers[2], ls_tensor *feed,
                           size_t batch_size);

#endif
