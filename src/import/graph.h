/* Imposes what the estimator's graph shows on an import's settings, and checks them against it. A
 * job that would predict otherwise than the graph gives LS_CONFLICT. */
#ifndef LS_IMPORT_GRAPH_H
#define LS_IMPORT_GRAPH_H

#include "data/columns/features.h"
#include "import/tensorflow/graph.h"

/* Also serves a model that has no graph. */
ls_status ls_import_from_graph(ls_tf_model *model, const ls_job *job, ls_error *err);

/* The rest is shared by the files that do so. */

/* Where the job and the graph differ. `what` is such as "the 'combiner' of column 'x'". */
ls_status ls_import_conflict(const ls_tf_model *model, const char *what, const json_t *given,
                             const json_t *found, ls_error *err);

/* Numbers are compared as float32, and words as cells are. */
bool ls_import_agree(const json_t *given, const json_t *found);

/* columns.c. `found` is what ls_tf_graph_describe gave for the tower, or NULL. */
ls_status ls_import_columns(ls_tf_model *model, const ls_job *job, ls_model_tower tower,
                            json_t *found, ls_error *err);

/* column.c: `found` takes on the job's keys, once they are checked. It does not descend. */
ls_status ls_import_merge_column(ls_tf_model *model, const char *name, json_t *given, json_t *found,
                                 ls_error *err);

/* Makes one of the graph's columns a column of the job. It does not descend. */
ls_status ls_import_finish_column(ls_tf_model *model, const ls_job *job, const char *name,
                                  json_t *column, ls_error *err);

#endif
