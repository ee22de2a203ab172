/* A custom model. A model_fn builds it from the features, and lockstep trains, evaluates, predicts
 * and saves it, under any strategy. */
#ifndef LOCKSTEP_NETWORK_H
#define LOCKSTEP_NETWORK_H

#include <stdbool.h>

#include "lockstep/graph.h"

typedef struct ls_network ls_network;

/* Called whenever a graph is needed, perhaps from several threads at once if they share a loaded
 * model. It must make the same variables each time, and for scoring the same graph, which the
 * model's files then hold. Mistakes are kept in the graph, so most can end in `return LS_OK`. The
 * network and its tensors last until it returns. */
typedef ls_status ls_model_fn(void *context, ls_network *network, ls_error *err);

LS_API ls_graph *ls_network_graph(ls_network *network);
LS_API bool ls_network_is_training(const ls_network *network);

/* The rows of a full global batch in training, for ls_graph_batch_products. */
LS_API size_t ls_network_batch_size(const ls_network *network);

/* A feature column as numbers, by its name or by the data column that it reads. A category comes
 * embedded, in a table that is made in the scope of the first call. */
LS_API ls_tensor *ls_network_feature(ls_network *network, const char *name);

/* All the feature columns side by side, in the order of their names. */
LS_API ls_tensor *ls_network_features(ls_network *network);

/* Walk those same columns. The key is the column of the data that one reads, or a cross's name.
 * Beyond the count they give NULL or false. */
LS_API size_t ls_network_feature_count(const ls_network *network);
LS_API const char *ls_network_feature_name(const ls_network *network, size_t index);
LS_API const char *ls_network_feature_key(const ls_network *network, size_t index);
LS_API bool ls_network_feature_is_embedding(const ls_network *network, size_t index);

/* An embedded column's list by position, in the column's own table, as ls_graph_sequence gives it.
 * `mask` may be NULL. */
LS_API ls_tensor *ls_network_sequence(ls_network *network, const char *name, size_t length,
                                      ls_tensor **mask);

/* Later calls give these numbers for the column, such as its list pooled in a way of your own. They
 * must be as many as before. */
LS_API void ls_network_set_feature(ls_network *network, const char *name, ls_tensor *numbers);

/* The model "two-tower" deals the columns to two sides, by `user_columns` and `item_columns`. */
typedef enum ls_side { LS_USER_SIDE = 0, LS_ITEM_SIDE = 1 } ls_side;

/* One side's feature columns, likewise side by side. A tower that runs alone lacks the other's. */
LS_API bool ls_network_has_side(const ls_network *network, ls_side side);
LS_API ls_tensor *ls_network_side_features(ls_network *network, ls_side side);

/* A linear model of the job's `linear_columns`, with `units` outputs. It makes "NAME/weights" for
 * each column, and "bias_weights", in the current scope. They start at 0. In a job that also has
 * `dnn_columns`, the linear optimizer trains the variables whose names start with "linear/". */
LS_API ls_tensor *ls_network_linear(ls_network *network, size_t units, ls_combiner combiner);

/* A categorical feature column's ids, for a table of your own with `*id_count` rows. */
LS_API ls_tensor *ls_network_ids(ls_network *network, const char *name, size_t *id_count);

/* How many logits the task needs: one for each of three or more classes, and otherwise one; and
 * one more for each of a regression's quantiles. The task "custom" takes any count. */
LS_API size_t ls_network_logit_count(const ls_network *network);

/* A class id for three or more classes, 0 or 1 for two, and a regression's standard score. When
 * predicting there are no labels, so the logits may not depend on it. */
LS_API ls_tensor *ls_network_label(ls_network *network);

/* Required, but for an ensemble. The task turns the logits into a loss, metrics and predictions. */
LS_API void ls_network_set_logits(ls_network *network, ls_tensor *logits);

/* For an ensemble, in place of that: each member learns from its own loss, and the model predicts
 * with the mean of their logits. */
LS_API void ls_network_add_member(ls_network *network, ls_tensor *logits);

/* For two towers, in place of that: the logit is the dot product of their vectors. The task
 * "retrieval" needs this, as it also scores each row's user with the other rows' items. */
LS_API void ls_network_set_towers(ls_network *network, ls_tensor *user, ls_tensor *item);

/* Replaces the task's loss by one column with each row's. lockstep weights the rows and takes the
 * mean over the global batch, so do not scale it. The task "custom" needs this. */
LS_API void ls_network_set_losses(ls_network *network, ls_tensor *losses);

/* Adds one number to each training step's loss, once, however many replicas there are. */
LS_API void ls_network_add_penalty(ls_network *network, ls_tensor *penalty);

/* Names a tensor that the host call gets in training. If it has the batch's rows and needs no
 * label, predictions have it too. There may be 16. A row with a shape is flattened. */
LS_API void ls_network_add_output(ls_network *network, const char *name, ls_tensor *output);

/* Shows a layer in TensorBoard, as a histogram and its share of zeros. It must have the batch's
 * rows, and need no label. The name is a printf format. */
LS_API void ls_network_add_summary(ls_network *network, ls_tensor *layer, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
