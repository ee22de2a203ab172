#include "estimator/score.h"

#include "distribute/loop.h"

static ls_status run_all(ls_loop *loop, const ls_network *network, const ls_row_order *order,
                         ls_scores *scores, ls_error *err)
{
    for (size_t i = 0; i < network->output_count; i++) {
        scores->widths[i] = network->outputs[i]->columns;
        scores->outputs[i] = LS_NEW(&scores->arena, float, order->rows.count * scores->widths[i]);
    }
    LS_TRY(ls_arena_check(&scores->arena, err));
    const size_t steps = ls_epoch_steps(order);
    for (size_t step = 0; step < steps;) {
        float *next[LS_MOST_OUTPUTS] = {0};
        for (size_t i = 0; i < network->output_count; i++)
            next[i] = scores->outputs[i] + step * ls_loop_output_size(loop, i);
        step += ls_loop_run(loop, step, steps - step, next);
    }
    return LS_OK;
}

ls_status ls_score(ls_scorer scorer, ls_mode mode, const ls_examples *examples, ls_rows rows,
                   ls_scores *scores, ls_error *err)
{
    *scores = (ls_scores){0};
    /* No op here mixes rows, so the batch size is free to suit the threads. */
    const ls_row_order order = {rows,
                                LS_SCORED_ROWS_PER_THREAD * ls_pool_threads(scorer.strategy->pool)};
    ls_network network;
    ls_loop *loop = NULL;
    ls_status status = ls_dnn_build(scorer.spec, mode, examples, &network, err);
    const ls_program program = {network.graph, network.outputs, network.output_count,
                                scorer.weights, .serving = true};
    if (status == LS_OK)
        status = ls_loop_create(scorer.strategy, program, examples->feeds, &order, &loop, err);
    if (status == LS_OK) status = run_all(loop, &network, &order, scores, err);
    ls_loop_destroy(loop);
    ls_graph_destroy(network.graph);
    return status;
}
