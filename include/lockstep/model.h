/* A trained model. It never changes once loaded, so threads may share it. */
#ifndef LOCKSTEP_MODEL_H
#define LOCKSTEP_MODEL_H

#include <stdio.h>

#include "lockstep/data.h"
#include "lockstep/network.h"
#include "lockstep/predictions.h"
#include "lockstep/report.h"
#include "lockstep/settings.h"

typedef struct ls_model ls_model;

/* `path` is an exported safetensors file, one checkpoint, or a model directory: then its best
 * checkpoint if training validated, else its latest. It takes the settings that the commands
 * `evaluate` and `predict` read and, for an input_fn, `eval_steps` and `eval_batch_size`.
 * Among several workers, only the chief's path is read. Once this returns, the file may be removed
 * or replaced by a rename. Tables beyond `memory` are read from it as they are needed, so if it is
 * overwritten in place, calls give LS_CONFLICT. */
LS_API ls_status ls_model_load(const char *path, const ls_settings *settings, ls_model **out,
                               ls_error *err);

/* As ls_model_load, but a custom model runs by this function, and not by the graph that its file
 * holds. Files from before format 3 hold none. The context must outlive the model. */
LS_API ls_status ls_model_load_own(const char *path, const ls_settings *settings,
                                   ls_model_fn *model_fn, void *context, ls_model **out,
                                   ls_error *err);

/* As ls_model_load, from the bytes of an export or a checkpoint, which it does not keep. The
 * `model_fn` is NULL, or as for ls_model_load_own. */
LS_API ls_status ls_model_from_bytes(const void *bytes, size_t size, const ls_settings *settings,
                                     ls_model_fn *model_fn, void *context, ls_model **out,
                                     ls_error *err);

/* Gives the bytes that a safetensors export would have. The caller frees them with free(). */
LS_API ls_status ls_model_to_bytes(const ls_model *model, void **bytes, size_t *size,
                                   ls_error *err);

/* Gives a model that reads and scores by these settings in place of the first's, such as `keep`,
 * `importance` and `threads`. It shares the first's weights and devices, and must be destroyed
 * before it. */
LS_API ls_status ls_model_configure(const ls_model *model, const ls_settings *settings,
                                    ls_model **out, ls_error *err);
LS_API void ls_model_destroy(ls_model *model);

/* Whether `path` looks like a model rather than data. It may still be damaged, or in a format that
 * cannot be loaded. */
LS_API bool ls_is_model(const char *path);

/* For a program that reloads models. Lists the objects whose URLs start with a bucket's, or the one
 * at a web address, each with its `url` and a `version` that changes when it does, or is "". A web
 * address is given without its query and password. For a local path, `*out` is NULL. */
LS_API ls_status ls_list_url(const char *url, ls_report **out, ls_error *err);

/* Whether training keeps a file of this name in a model directory, so that nothing else should be
 * written there. The file need not exist yet. */
LS_API bool ls_belongs_to_model(const char *path);

/* Both find the data's columns by name, and ignore others. Only evaluating needs the label.
 * In a task that works alone, a call of up to 256 rows runs on the caller's thread, by a plan that
 * the model keeps. */
LS_API ls_status ls_model_evaluate(const ls_model *model, const ls_data *data, ls_report **out,
                                   ls_error *err);
LS_API ls_status ls_model_predict(const ls_model *model, const ls_data *data, ls_predictions **out,
                                  ls_error *err);

/* Writes predictions as CSV while it reads the data, as the command `predict` does, so its memory
 * does not grow with the rows. `options` are those of lockstep/predictions.h. Only the caller's
 * thread writes, and a failure may leave some whole rows written; lockstep/output.h gives a stream
 * that then leaves no file. Messages call it `name`, which must not end as another format's files
 * do. A worker that is to write nothing gives NULL for both. It reports as ls_predictions_report
 * does, and any count of `guarded_cells`, which got an apostrophe. `out` may be NULL. */
LS_API ls_status ls_model_write_predictions(const ls_model *model, const ls_data *data,
                                            unsigned options, FILE *to, const char *name,
                                            ls_report **out, ls_error *err);

/* Writes one file that scores raw rows, whole or not at all, and over nothing but an earlier
 * export. A new file is no more readable than the model's. `format` is "safetensors", "onnx", or
 * NULL for ONNX if `path` ends in .onnx and safetensors otherwise. Among several workers, only the
 * chief writes. Reports the `format`, `step` and `warnings`, and for ONNX the `inputs` and
 * `outputs`. `out` may be NULL. */
LS_API ls_status ls_model_export(const ls_model *model, const char *path, const char *format,
                                 ls_report **out, ls_error *err);

/* Reports the `step`, `weights_digest`, `heads`, `columns`, `variables` and `settings`. */
LS_API ls_status ls_model_inspect(const ls_model *model, ls_report **out, ls_error *err);

/* Reports what a model takes and gives. Each of its `inputs` has a `name`; a `type`, which
 * is number, category, text or date; a `width`, the count of values in a row, or 0 for any; an
 * `example`, as text; training's `missing_share`, if that is known; any `separator` of its lists;
 * and the first 100 `values` of any vocabulary. Each of its `heads` has any `name`, a `label`, a
 * `task`, its `classes`, its counts of `logits` and `values`, and the levels of its `quantiles`.
 * Each of the `outputs` that a model_fn named has a `name` and a `width`. */
LS_API ls_status ls_model_signature(const ls_model *model, ls_report **out, ls_error *err);

/* Copies a variable, row-major, as predictions use it. `count` must be its size. */
LS_API ls_status ls_model_read_variable(const ls_model *model, const char *name, float *values,
                                        size_t count, ls_error *err);

#endif
