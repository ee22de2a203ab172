/* Builds a model's graph for training, evaluation or prediction: its feeds, what its model_fn makes
 * of them, and the heads. */
#ifndef LS_MODEL_NETWORK_H
#define LS_MODEL_NETWORK_H

#include "data/encode/examples.h"
#include "model/spec.h"

/* Training with a host call also gives the outputs that the model_fn named. */
typedef enum ls_mode { LS_TRAIN, LS_TRAIN_FOR_HOST, LS_EVALUATE, LS_PREDICT } ls_mode;

/* The places of the outputs. In prediction, and in training for the host, the named ones follow. */
enum { LS_LOSS, LS_WEIGHTED_LOSSES };
enum { LS_LOGITS, LS_VALUES, LS_ROW_LOSSES /* a column for each head */ };
enum { LS_FIRST_VECTOR = LS_ROW_LOSSES }; /* a retrieval has each side's in their place */
enum { LS_FIRST_NAMED = 2, LS_MOST_NAMED = 16, LS_MOST_OUTPUTS = LS_FIRST_NAMED + LS_MOST_NAMED };

/* The caller destroys the graph, after a failure too. It owns all the rest. */
struct ls_network {
    ls_graph *graph;
    ls_tensor *outputs[LS_MOST_OUTPUTS];
    const char *output_names[LS_MOST_OUTPUTS];
    size_t output_count;

    const ls_spec *spec;
    ls_tensor **feeds; /* in the order of ls_spec_recipe */
    /* By fold and feature, the label means among the feeds of model/mean_rows.h; or NULL. */
    ls_tensor **fed_means;
    ls_tensor *fold_weights[LS_MOST_FOLDS]; /* likewise */

    ls_class_weighing *classes; /* by head; every member and fold shares them */

    /* The model_fn builds one fold's network at a time, and these start afresh for each. */
    size_t fold;
    const ls_scope *fold_scope;
    ls_tensor **features; /* by feature column, as numbers, once it is asked for */
    ls_tensor **tables;   /* likewise, by a feature's `table` */
    ls_tensor *inputs;    /* all the deep features, once they are asked for */
    ls_tensor **members;  /* the logits of each network of an ensemble, which each learn alone */
    size_t member_count;
    ls_tensor **factors; /* by head, those of model/ranking_loss.h */
    ls_tensor *logits;   /* while the model_fn adds members, their sum */
    ls_tensor *losses;   /* the model_fn's own, or NULL; and once all are built, the folds' mean */

    ls_tensor *towers[2]; /* by side, if the model_fn set them */

    ls_tensor *penalty;

    ls_tensor **layers; /* those that summaries show */
    const char **layer_names;
    size_t layer_count;

    size_t row_bytes; /* all that a stored graph computes for one row; 0 for any other */
};

/* The examples give the lengths of lists, which no variable depends on. NULL will do for a graph
 * that is wanted only for its variables. */
ls_status ls_network_build(const ls_spec *spec, ls_mode mode, const ls_examples *examples,
                           ls_network *network, ls_error *err);

/* For prediction, with these feeds at least two wide, and then wider by `extra_width`. A graph for
 * lists of one would leave out the work that longer ones need. */
ls_status ls_network_build_for_lists(const ls_spec *spec, bool (*is_list)(const ls_transform *),
                                     size_t extra_width, ls_network *network, ls_error *err);

/* The feed of a transform, which may be NULL. */
static inline ls_tensor *ls_network_feed(const ls_network *network, const ls_transform *transform)
{
    return transform ? network->feeds[ls_feed_of(&network->spec->features, transform)] : NULL;
}

#endif
