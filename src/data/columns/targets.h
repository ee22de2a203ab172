/* What is to be learned, before the data is seen: for each head, an object of its options. */
#ifndef LS_DATA_COLUMNS_TARGETS_H
#define LS_DATA_COLUMNS_TARGETS_H

#include "data/columns/options.h"

/* Up to this many whole numbers in a label are classes, unless its task says otherwise. */
enum { LS_FEW_CLASSES = 20, LS_MOST_CLASSES = 100000 };

/* The first head that has this column as its "label" or "weight", or NULL. */
const json_t *ls_target_with(const json_t *targets, const char *role, const char *column);

/* Whether its task is known to be one whose labels are quantities. */
bool ls_target_is_quantity(const json_t *target);
bool ls_target_has_lists(const json_t *target);

typedef enum ls_ranking_loss { LS_NO_RANKING, LS_PAIRWISE, LS_LISTWISE } ls_ranking_loss;

/* From a value of --loss, which may be NULL. */
static inline ls_ranking_loss ls_ranking_loss_named(const char *loss)
{
    return ls_is_named(loss, "pairwise")   ? LS_PAIRWISE
           : ls_is_named(loss, "listwise") ? LS_LISTWISE
                                           : LS_NO_RANKING;
}

/* Whether only the ratios of row weights count. In TensorFlow, their scale acts on the learning
 * rate, and a row of weight 0 takes a place in its batch. */
static inline bool ls_weights_are_relative(const ls_data_options *options)
{
    return !options->compat || options->weight_unit > 0;
}

#endif
