/* The rows of a training run: read, split and encoded, or else waiting behind an input_fn. */
#ifndef LS_TRAIN_TRAINING_ROWS_H
#define LS_TRAIN_TRAINING_ROWS_H

#include "data/encode/row_order.h"
#include "distribute/runtime/input.h"
#include "job/resolve/resolve.h"
#include "model/fold_rows.h"

/* Starts as {0}, and may not move. */
typedef struct ls_training_rows {
    ls_spec *spec;
    const ls_job *scan_job; /* the one that the rows were read and split by */
    ls_features earlier;    /* of a continued model, before its vocabularies grew; or none */
    json_t *schema;         /* how the columns were read; NULL when resuming, and for an input_fn */

    ls_encoded training; /* for an input_fn, the slots of the infeed */
    ls_row_order order;  /* for an input_fn, it has no rows */
    uint64_t *by_query;  /* which the order borrows, or NULL */
    size_t slots;        /* of batches from an input_fn; 0 for stored rows */

    ls_encoded held;              /* from the training data, or else the validation data */
    const ls_encoded *validation; /* that, or NULL if it has no rows */
    bool holds_out_learnt_rows;   /* that the model it starts from has trained on */
    ls_fold_rows folds;           /* if there are any, `held` has only their labels */
    ls_mean_rows means;   /* their feeds are filled once the weights have any earlier counts */
    ls_table ranked;      /* for --importance: some held-out rows, or else training rows */
    json_t *cache;        /* as ls_cache_describe gives it, or NULL */
    json_t *fingerprints; /* what a checkpoint keeps, to know the same rows again */
} ls_training_rows;

/* Parsed rows that outlast a run that will be refitted, as a pipe cannot be read twice. Starts as
 * {0}. They borrow the job that read them. */
typedef struct ls_kept_rows {
    ls_local_data data;
    ls_chunks chunks;
} ls_kept_rows;

void ls_kept_rows_release(ls_kept_rows *rows);

typedef struct ls_rows_request {
    const ls_cluster_context *cluster_ctx;
    const ls_job_inputs *inputs;      /* of the spec's job */
    const ls_data *data, *validation; /* the second may be NULL */
    ls_chunks *chunks; /* any that are here stand for the data, and stay if a refit follows */
} ls_rows_request;

/* Fits the spec's features and head to the data or else takes them from the stored description, and
 * refuses data other than any that it records. The spec then gets the job that follows from the
 * facts of the data. Release the rows after a failure too. */
ls_status ls_training_rows_open(ls_spec *spec, const ls_rows_request *request,
                                ls_training_rows *rows, ls_error *err);

void ls_training_rows_release(ls_training_rows *rows);

/* Reads labelled rows to score, from wherever the placement has them or else from those that were
 * kept. They are kept if a refit follows. */
ls_status ls_load_scored_rows(const ls_spec *spec, const ls_cluster_context *cluster_ctx,
                              const ls_data *data, ls_kept_rows *kept, ls_encoded *dataset,
                              ls_error *err);

/* Tells whether two runs have the same rows, by their content. */

/* The row count and a hash of each column, as the model sees them, of the examples and then of any
 * `more`, which may be NULL. */
ls_status ls_fingerprint(const ls_spec *spec, const ls_examples *examples, const ls_examples *more,
                         json_t **out, ls_error *err);

/* Leaves the difference in `err`, as "its WHICH data had ...". Either may be NULL. */
bool ls_fingerprints_differ(const char *which, const json_t *before, const json_t *now,
                            ls_error *err);

/* Adds the fingerprint, which may be NULL, to facts for ls_comm_agree, in the manner of
 * ls_json_put. */
json_t *ls_fingerprint_facts(json_t *facts, const char *which, const json_t *fingerprint);

/* The table's column names, sorted, and the first that is not in such a list, or NULL. */
json_t *ls_column_names(const ls_table *table);
ls_status ls_find_new_column(const json_t *names, const ls_table *table, const char **out,
                             ls_error *err);

#endif
