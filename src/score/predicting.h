/* Reads, encodes and scores the data a chunk at a time, for each form that predictions take. */
#ifndef LS_SCORE_PREDICTING_H
#define LS_SCORE_PREDICTING_H

#include "score/explaining.h"

/* Rows that are about to be scored. All lasts until they have been. */
typedef struct ls_predicted_chunk {
    size_t first_row, rows;
    size_t total; /* of the data's rows, or 0 if it is not known */
    const ls_network *network;
    ls_table *table;
    const ls_column **kept; /* those of the setting `keep` */
    size_t kept_count;
    const ls_explaining *explained; /* or NULL; it has each block's rows while that is taken */
} ls_predicted_chunk;

typedef struct ls_prediction_sink {
    /* On the caller's thread, with the taker's context. The taker then gets the chunk's rows. */
    ls_status (*begin)(void *context, const ls_predicted_chunk *chunk, ls_error *err);
    /* NULL, or likewise once it has them all. */
    ls_status (*end)(void *context, ls_error *err);
    ls_score_taker taker;
    bool finds_kept; /* in the table, so the chunk lists none */
} ls_prediction_sink;

/* What is known of all the rows. It starts as {0}, and the caller releases the arena. */
typedef struct ls_prediction_summary {
    size_t rows;
    ls_drift drift;
    ls_arena arena;
} ls_prediction_summary;

ls_status ls_predict_chunks(ls_scorer scorer, const ls_data *data, ls_prediction_sink sink,
                            ls_prediction_summary *summary, ls_error *err);

/* The `examples`, `unseen`, `drift` and `warnings`. NULL when out of memory. */
json_t *ls_prediction_summary_report(const ls_prediction_summary *summary);

#endif
