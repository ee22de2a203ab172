/* What a run's rows do to the ids, label means and validation of the model that it starts from. */
#ifndef LS_TRAIN_RETRAINING_H
#define LS_TRAIN_RETRAINING_H

#include "data/fit/counted_rows.h"
#include "job/resolve/resolve.h"
#include "model/spec.h"

/* Grows the vocabularies of a model that is continued, and leaves the features that it had in
 * `earlier`. Release those after a failure too. */
ls_status ls_grow_continued(ls_spec *spec, const ls_chunks *chunks, const ls_split *split,
                            ls_features *earlier, ls_error *err);

/* Whether the run starts from a model whose label means were fitted by time. */
bool ls_starts_from_means_by_time(const ls_job_inputs *inputs);

/* For a run that begins: whether the old model has had these rows, where that decides the folds or
 * the label means. */
ls_status ls_judge_novelty(const ls_job_inputs *inputs, ls_run_rows rows, ls_novelty *out,
                           ls_error *err);

/* Once its features and split are settled: chooses how the rows enter any label means, tells
 * whether the old model has learnt some that are held out, and records them for later runs. */
ls_status ls_plan_retraining(ls_spec *spec, const ls_job_inputs *inputs, ls_run_rows rows,
                             ls_novelty novelty, bool *holds_out_learnt_rows, ls_error *err);

/* Deals the rows into parts, for label means without folds. Release them after a failure too. */
ls_status ls_deal_for_label_means(const ls_spec *spec, const ls_chunks *chunks, ls_folds *parts,
                                  ls_error *err);

#endif
