/* The pairwise and listwise losses, which compare the rows of a query within a batch.
 *
 * Training adds one to the task's own loss. It sees only the differences of the logits, and those
 * through a factor that is learned. So the task's loss alone settles their level and their scale,
 * and they still give probabilities, or quantities in the label's units. */
#ifndef LS_MODEL_RANKING_LOSS_H
#define LS_MODEL_RANKING_LOSS_H

#include "model/head.h"

/* Makes the factor's variable in the current scope. Every graph of the model needs it, as a digest
 * covers it, but only one for training gets the factor. */
ls_tensor *ls_ranking_factor(const ls_head *head, ls_graph *graph);

/* What the labels say of a batch. The first two have a column for each of its rows. */
typedef struct ls_ranked_batch {
    ls_tensor *rivals; /* the other row's weight, if it has the same query; or else 0 */
    ls_tensor *leads;  /* its share of those, times how far its label is below this row's */
    size_t size;
} ls_ranked_batch;

/* The weights may be NULL. */
ls_ranked_batch ls_ranked_batch_of(ls_graph *graph, ls_tensor *queries, ls_tensor *labels,
                                   ls_tensor *weights, size_t size);

/* Each row's loss. It takes all the network's logits. */
ls_tensor *ls_ranking_losses(const ls_head *head, ls_graph *graph, ls_ranked_batch batch,
                             ls_tensor *logits, ls_tensor *factor);

#endif
