/* All that defines a model but its weights. */
#ifndef LS_MODEL_SPEC_H
#define LS_MODEL_SPEC_H

#include "data/encode/encoder.h"
#include "data/holdout/folds.h"
#include "model/head.h"

/* With no function, the spec is of a canned model or of a stored graph. */
typedef struct ls_custom_model {
    ls_model_fn *build;
    void *context;
} ls_custom_model;

/* Starts as {0}. Release it after a failure too. */
typedef struct ls_spec {
    const ls_job *job; /* owned */
    ls_features features;
    ls_heads heads;
    ls_custom_model custom;
    json_t *graph; /* owned, or NULL: that of model/stored_graph.h, for want of the function */
    /* In a run that keeps an old model's ids: the report on its `vocabularies`, and whether any
     * `label_means` are "kept" as they were, "added" to or "renewed". Otherwise NULL. */
    json_t *retraining;
    bool means_by_time;   /* this run fits label means anew, with no folds */
    bool unscaled;        /* in a copy whose logits are to give the factor of model/calibration.h */
    size_t only_fold;     /* from 1, in a copy that scores by one fold's network */
    bool takes_fold_rows; /* of model/fold_rows.h, in such a copy */
} ls_spec;

/* Both fill the features and the heads of a spec that has its job: from the training rows, or from
 * a checkpoint's description. With no schema, the job must say everything. `warm` describes a model
 * to start from, or is NULL; and so may the folds be. Fitting clears `means_by_time` if there are
 * none to fit. */
ls_status ls_spec_fit(ls_spec *spec, ls_schema *schema, const ls_folds *folds, const json_t *warm,
                      ls_error *err);
ls_status ls_spec_parse(ls_spec *spec, const json_t *description, ls_error *err);
void ls_spec_release(ls_spec *spec);

/* Shares the report. */
ls_status ls_spec_note_retraining(ls_spec *spec, json_t *vocabularies, bool keeps_label_means,
                                  ls_error *err);

/* Whether its label means go on from an old model's, and whether the run's rows then go in too. */
static inline bool ls_keeps_label_means(const ls_spec *spec)
{
    return json_object_get(spec->retraining, "label_means") != NULL;
}

static inline bool ls_updates_label_means(const ls_spec *spec)
{
    return ls_keeps_label_means(spec) && !ls_json_text_is(spec->retraining, "label_means", "kept");
}

/* Whether its training rows bring label means of their own, folds or not. */
static inline bool ls_feeds_label_means(const ls_spec *spec)
{
    return spec->means_by_time || ls_updates_label_means(spec);
}

/* The part of a stored model's description that ls_spec_parse and ls_job_resolve read. */
json_t *ls_spec_describe(const ls_spec *spec);

/* The canned model's name, or "own". */
const char *ls_spec_kind(const ls_spec *spec);

static inline bool ls_retrieves(const ls_spec *spec)
{
    return spec->heads.list->task == LS_RETRIEVAL;
}

/* A labelled row: the features' feeds, and then the heads'. */
static inline ls_recipe ls_spec_recipe(const ls_spec *spec)
{
    return (ls_recipe){.features = &spec->features,
                       .extra_widths = spec->heads.feed_widths,
                       .extra_count = spec->heads.feed_count};
}

/* Keeps the text of the columns that this model reads as text, and of those that `keep` lists. */
ls_text_filter ls_spec_filter(const ls_spec *spec);

typedef enum ls_wanted_rows { LS_EVERY_ROW, LS_ROWS_WITH_WEIGHT } ls_wanted_rows;

/* Reads the data as this model needs it. Release the chunks after a failure too. */
ls_status ls_spec_load(const ls_spec *spec, const ls_data *data, ls_wanted_rows wanted,
                       ls_chunks *chunks, ls_error *err);

/* For the features alone. */
static inline ls_encode_request ls_spec_encoding(const ls_spec *spec, const ls_chunks *chunks)
{
    return (ls_encode_request){.chunks = chunks,
                               .filter = ls_spec_filter(spec),
                               .options = &spec->job->data,
                               .recipe = {.features = &spec->features}};
}

#endif
