/* A model's answer for each row, in the data's order. It does not depend on the model staying. */
#ifndef LOCKSTEP_PREDICTIONS_H
#define LOCKSTEP_PREDICTIONS_H

#include <stddef.h>

#include "lockstep/arrow.h"
#include "lockstep/report.h"

typedef struct ls_predictions ls_predictions;

LS_API void ls_predictions_destroy(ls_predictions *predictions);
LS_API size_t ls_predictions_rows(const ls_predictions *predictions);

/* All pointers are borrowed. An index out of range gives NULL. */

/* A model has one head unless the setting `heads` lists more. Each gives predictions of its own,
 * which last as long as these; destroying one is a mistake. The calls below answer for the first
 * head when they are given the whole. An only head has no name. */
LS_API size_t ls_predictions_head_count(const ls_predictions *predictions);
LS_API const ls_predictions *ls_predictions_head(const ls_predictions *predictions, size_t index);
LS_API const char *ls_predictions_head_name(const ls_predictions *predictions);

/* Quantities have no classes. In a binary task, the second is the positive one. */
LS_API size_t ls_predictions_class_count(const ls_predictions *predictions);
LS_API const char *ls_predictions_class_name(const ls_predictions *predictions, size_t index);

/* The name of the row's most likely class. In a multilabel task, the names of all that are more
 * likely than not, as a list in one string. */
LS_API const char *ls_predictions_class(const ls_predictions *predictions, size_t row);

/* The row's probability for each class, or its predicted quantities. */
LS_API size_t ls_predictions_value_count(const ls_predictions *predictions);
LS_API const float *ls_predictions_values(const ls_predictions *predictions, size_t row);

/* The same quantities as doubles, which keep their precision around a large offset, as a timestamp
 * has. NULL in a task with classes. */
LS_API const double *ls_predictions_quantities(const ls_predictions *predictions, size_t row);

/* Those of a regression that was trained with the setting `quantiles`, in rising order. A level is
 * such as 0.05, or NaN for an index out of range. */
LS_API size_t ls_predictions_quantile_count(const ls_predictions *predictions);
LS_API double ls_predictions_quantile_level(const ls_predictions *predictions, size_t index);
LS_API const double *ls_predictions_quantiles(const ls_predictions *predictions, size_t row);

/* The last layer's outputs: one in a binary task, and otherwise one for each value. */
LS_API size_t ls_predictions_logit_count(const ls_predictions *predictions);
LS_API const float *ls_predictions_logits(const ls_predictions *predictions, size_t row);

/* The row's values of an output that the model_fn named, and their count. `count` may be NULL. */
LS_API const float *ls_predictions_output(const ls_predictions *predictions, const char *name,
                                          size_t row, size_t *count);

/* With the setting `explain`, a baseline and a contribution for each input column add up to each
 * explained output: a regression's value, the logarithm of a count, or else a logit. A binary task
 * has one, its positive class's, and a multiclass task one, that of the row's predicted class. Any
 * other task has one for each value. Without the setting, both counts are 0. */
LS_API size_t ls_predictions_explained_count(const ls_predictions *predictions);
LS_API size_t ls_predictions_input_count(const ls_predictions *predictions);
LS_API const char *ls_predictions_input_name(const ls_predictions *predictions, size_t column);
LS_API const double *ls_predictions_contributions(const ls_predictions *predictions, size_t row,
                                                  size_t output);

/* NaN for an index out of range. */
LS_API double ls_predictions_baseline(const ls_predictions *predictions, size_t row, size_t output);

/* For each column that had values outside its vocabulary, their count. NULL if none had. */
LS_API const ls_report *ls_predictions_unseen(const ls_predictions *predictions);

/* How the rows differ from training's, as `predict --json` prints it: `drift` has each input
 * column's counts of `unseen`, `out_of_range` and `newly_missing` cells, and `warnings` tells of
 * any large share. The caller destroys the report. */
LS_API ls_status ls_predictions_report(const ls_predictions *predictions, ls_report **out,
                                       ls_error *err);

/* Later releases may add kinds. */
typedef enum ls_cell_count {
    LS_CELLS_PRESENT = 0, /* the values: a list has many, and a missing cell none */
    LS_CELLS_MISSING = 1,
    LS_CELLS_UNSEEN = 2,
    LS_CELLS_OUT_OF_RANGE = 3
} ls_cell_count;

/* The plain counts behind that report, which can be added up over many calls. `input` is a place
 * among the `inputs` of ls_model_signature, and one out of range gives 0. */
LS_API size_t ls_predictions_count_cells(const ls_predictions *predictions, size_t input,
                                         ls_cell_count kind);

/* The columns that the `keep` setting named, as the data spelled them. */
LS_API size_t ls_predictions_kept_count(const ls_predictions *predictions);
LS_API const char *ls_predictions_kept_name(const ls_predictions *predictions, size_t column);
LS_API const char *ls_predictions_kept(const ls_predictions *predictions, size_t row,
                                       size_t column);

/* Options of the call below and of ls_model_write_predictions, which give the columns of the
 * command `predict`. */
enum {
    LS_WITH_LOGITS = 1, /* add columns for them */
    LS_RAW_TEXT = 2     /* put no apostrophe before CSV cells that a spreadsheet would run */
};

/* Copies them into one record batch. The caller releases both, which need not outlive each other or
 * the predictions. Classes come as int64 or double if the label was numeric, as bool if they are
 * false and true, and otherwise as text, like kept columns. Quantities, quantiles, baselines and
 * contributions are doubles. */
LS_API ls_status ls_predictions_to_arrow(const ls_predictions *predictions, unsigned options,
                                         struct ArrowSchema *schema, struct ArrowArray *batch,
                                         ls_error *err);

#endif
