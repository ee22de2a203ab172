/* What a run's rows do to the ids and label means of the model that it starts from. */
#ifndef LS_TRAIN_RETRAINING_H
#define LS_TRAIN_RETRAINING_H

#include "job/resolve/resolve.h"
#include "model/spec.h"

/* Grows the vocabularies of a model that is continued, and leaves the features that it had in
 * `earlier`. Release those after a failure too. */
ls_status ls_grow_continued(ls_spec *spec, const ls_chunks *chunks, const ls_split *split,
                            ls_features *earlier, ls_error *err);

/* For a run that begins: chooses how its rows enter any label means, and records that they did. */
ls_status ls_plan_label_means(ls_spec *spec, const ls_job_inputs *inputs, const ls_chunks *chunks,
                              ls_error *err);

/* Deals the rows into parts, for label means without folds. Release them after a failure too. */
ls_status ls_deal_for_label_means(const ls_spec *spec, const ls_chunks *chunks, ls_folds *parts,
                                  ls_error *err);

#endif
