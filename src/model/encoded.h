/* Labelled rows, encoded for a model by ls_spec_recipe. */
#ifndef LS_MODEL_ENCODED_H
#define LS_MODEL_ENCODED_H

#include "model/spec.h"

/* Reads labels and weights, as exactly as the data has them. */

/* The label of a class that the model does not know. */
enum { LS_UNKNOWN_CLASS = -1 };

/* What one head is measured against, before any rounding. */
typedef struct ls_labels {
    double *values; /* `label_width` for each row: a class's number, 0 or 1, a quantity or a key */
    double
        *weights; /* NULL if every row counts the same; 0 where the label may be, and is, missing */
    uint64_t *queries;       /* of data/encode/queries.h, or NULL; all heads share them */
    bool weighted;           /* the data has its column of weights */
    size_t unknown_rows;     /* with a class that the model does not know, */
    const ls_error *unknown; /* and what training would have said of the first */
} ls_labels;

/* To score, an unknown class is only counted, and the weights may be absent. */
typedef enum ls_label_use { LS_TO_SCORE, LS_TO_TRAIN } ls_label_use;

/* Reads one for each head, into the table's arena. */
ls_status ls_labels_read(const ls_heads *heads, ls_table *table, ls_label_use use,
                         ls_labels *head_labels, ls_error *err);

/* Room for so many rows' labels, with weights and queries where these have them. NULL when out of
 * memory. */
ls_labels *ls_labels_like(const ls_heads *heads, const ls_labels *head_labels, size_t rows,
                          ls_arena *arena);

/* Writes a row's into the heads' feeds, which lie at these offsets in the record. */
void ls_labels_write(const ls_heads *heads, const ls_labels *head_labels, size_t row,
                     const size_t *offsets, char *record);

/* Starts as {0}. Release the examples after a failure too. They borrow the spec's job. */
typedef struct ls_encoded {
    ls_examples examples;
    ls_labels *head_labels;               /* by head; NULL for rows to train on */
    const ls_head *weightless;            /* one for which every row has a weight of 0, or NULL */
    size_t skipped_rows, weightless_rows; /* both were left out */
    const char *first_skipped;            /* the error that one of them would have been */
} ls_encoded;

/* Gives rows to score. */
ls_status ls_encoded_encode(const ls_spec *spec, const ls_chunks *chunks, ls_encoded *dataset,
                            ls_error *err);

/* Gives rows to train on, and those that the split holds out, which may be none. The recipe is the
 * spec's, perhaps with more feeds. */
ls_status ls_encoded_split(const ls_spec *spec, const ls_chunks *chunks, ls_recipe recipe,
                           ls_split split, ls_encoded *training, ls_encoded *held, ls_error *err);

/* Gives rows that are both to train on and to score. */
ls_status ls_encoded_for_folds(const ls_spec *spec, const ls_chunks *chunks, ls_recipe recipe,
                               ls_encoded *dataset, ls_error *err);

/* Encodes the data into examples that are already laid out, with its labels and any weights. */
ls_status ls_encoded_fill(const ls_spec *spec, const ls_data *data, const ls_examples *examples,
                          size_t first_row, ls_error *err);

#endif
