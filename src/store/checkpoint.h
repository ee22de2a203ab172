/* Weights as whole, row-major tensors under stable names, whatever their layout in memory. */
#ifndef LS_STORE_CHECKPOINT_H
#define LS_STORE_CHECKPOINT_H

#include "backend/weights.h"
#include "store/safetensors.h"

/* Writes every part of every variable or, for `serving`, only the weights that predictions use, and
 * commits the atomic file. Values that are not finite give LS_DIVERGED and no file. */
ls_status ls_checkpoint_commit(ls_atomic_file *atomic_file, const json_t *description,
                               const ls_weights *weights, bool serving, ls_error *err);

/* Every part, for a file outside any model directory. */
ls_status ls_checkpoint_write(const char *path, const json_t *description,
                              const ls_weights *weights, ls_error *err);

/* Refuses a model whose header would not fit, once a run's progress is added to it. */
ls_status ls_checkpoint_check_header(const json_t *description, const ls_weights *weights,
                                     ls_error *err);

/* Check that the file has every part of these variables and, if `exactly`, nothing more; or else
 * give LS_CONFLICT. Nothing is then allocated on the file's word alone. */
ls_status ls_checkpoint_check(const ls_tensor_file *file, const ls_graph *graph, bool exactly,
                              ls_error *err);
ls_status ls_checkpoint_check_variable(const ls_tensor_file *file, const ls_variable_spec *variable,
                                       ls_error *err);

/* Reads every part. For `serving`, a variable that is not being trained gets the one that
 * predictions use, as its value. */
ls_status ls_checkpoint_restore(const ls_tensor_file *file, bool serving, ls_weights *weights,
                                ls_error *err);

/* A hash of the names, shapes and bytes of the weights that predictions use. */
ls_status ls_weights_digest(const ls_weights *weights, ls_digest *out, ls_error *err);

/* A list with each variable's `name` and stored `shape`. NULL when out of memory. */
json_t *ls_weights_describe(const ls_weights *weights);

/* Whether a stored description is an export's, which has no optimizer state and no progress. */
static inline bool ls_is_export(const json_t *description)
{
    return json_is_true(json_object_get(description, "exported"));
}

#endif
