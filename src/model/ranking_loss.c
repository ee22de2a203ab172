#include "model/ranking_loss.h"

/* Each tensor of pairs takes the square of this, in floats. */
enum { LARGEST_BATCH = 4096 };

/* The loss's weight beside the task's; and how much faster than a weight the factor's logarithm
 * moves, as it has further to go. */
enum { WEIGHT = 4, PACE = 4 };

ls_tensor *ls_ranking_factor(const ls_head *head, ls_graph *graph)
{
    const char *name = ls_arena_format(&graph->arena, "ranking/%s%slog_factor",
                                       head->name ? head->name : "", head->name ? "/" : "");
    ls_tensor *logarithm =
        ls_graph_variable(graph, name, LS_VARIABLE_VECTOR, 1, 1, LS_INITIAL_FILLED, 0);
    if (!graph->training) return NULL;
    return ls_graph_exp(graph, ls_graph_multiply(graph, logarithm, ls_graph_constant(graph, PACE)));
}

ls_ranked_batch ls_ranked_batch_of(ls_graph *graph, ls_tensor *queries, ls_tensor *labels,
                                   ls_tensor *weights, size_t size)
{
    if (size > LARGEST_BATCH)
        (void)ls_graph_refuse(graph,
                              "a ranking loss compares every two rows of a batch, so --batch-size "
                              "may be at most %d",
                              LARGEST_BATCH);
    /* Two given queries agree in these 24 bits too seldom to matter. */
    ls_tensor *query = ls_graph_slice(graph, queries, 0, 1);
    ls_tensor *counts = ls_graph_greater(graph, query, ls_graph_constant(graph, 0));
    if (weights) counts = ls_graph_multiply(graph, counts, weights);
    ls_tensor *same = ls_graph_equal(graph, query, ls_graph_batch_values(graph, query, size));
    ls_tensor *rivals = ls_graph_multiply(graph, same, ls_graph_batch_values(graph, counts, size));
    ls_tensor *total =
        ls_graph_add(graph, ls_graph_sum_columns(graph, rivals), ls_graph_constant(graph, 1e-30F));
    ls_tensor *gaps = ls_graph_relu(
        graph, ls_graph_subtract(graph, labels, ls_graph_batch_values(graph, labels, size)));
    return (ls_ranked_batch){
        .rivals = rivals,
        .leads = ls_graph_multiply(graph, ls_graph_divide(graph, rivals, total), gaps),
        .size = size};
}

/* RankNet's: the log loss of coming before each row that has a lower label. */
static ls_tensor *pairwise(ls_graph *graph, ls_ranked_batch batch, ls_tensor *scores)
{
    ls_tensor *margins =
        ls_graph_subtract(graph, scores, ls_graph_batch_values(graph, scores, batch.size));
    /* Labels must have the shape of their logits, and a pair that has no lead does not count. */
    ls_tensor *wins = ls_graph_greater(graph, batch.leads, ls_graph_constant(graph, 0));
    return ls_graph_sum_columns(
        graph, ls_graph_multiply(graph, batch.leads, ls_graph_sigmoid_loss(graph, margins, wins)));
}

/* ListNet's: the log loss of coming first under a softmax. A row's lead stands in for its label,
 * which may be negative. */
static ls_tensor *listwise(ls_graph *graph, ls_ranked_batch batch, ls_tensor *scores)
{
    ls_tensor *others = ls_graph_add(graph, ls_graph_batch_values(graph, scores, batch.size),
                                     ls_graph_log(graph, batch.rivals));
    ls_tensor *all = ls_graph_log_sum_exp(
        graph, ls_graph_select(graph, batch.rivals, others, ls_graph_constant(graph, -1e30F)));
    return ls_graph_multiply(graph, ls_graph_sum_columns(graph, batch.leads),
                             ls_graph_subtract(graph, all, scores));
}

ls_tensor *ls_ranking_losses(const ls_head *head, ls_graph *graph, ls_ranked_batch batch,
                             ls_tensor *logits, ls_tensor *factor)
{
    ls_tensor *scores =
        ls_graph_multiply(graph, ls_graph_slice(graph, logits, head->logits.first, 1), factor);
    ls_tensor *losses = (head->ranking == LS_PAIRWISE ? pairwise : listwise)(graph, batch, scores);
    return ls_graph_multiply(graph, losses, ls_graph_constant(graph, WEIGHT));
}
