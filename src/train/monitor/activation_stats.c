#include "train/monitor/activation_stats.h"

#include <stdio.h>

#include "canned/canned.h"

enum { MOST_ROWS = 256, MOST_TAG = 80 };

static size_t count_zeros(const float *values, size_t count)
{
    size_t zeros = 0;
    for (size_t i = 0; i < count; i++)
        zeros += values[i] == 0;
    return zeros;
}

/* Spread over stored rows, which may be sorted; or this worker's part of an input_fn's last batch.
 */
static ls_rows choose_rows(const ls_session *session, uint64_t step, uint32_t *list)
{
    const ls_training_rows *rows = &session->state->rows;
    const ls_infeed *infeed = &session->infeed;
    size_t count = ls_min(rows->order.rows.count, MOST_ROWS);
    for (size_t i = 0; i < count; i++)
        list[i] = (uint32_t)ls_rows_at(rows->order.rows, i * rows->order.rows.count / count);
    if (infeed->slots == 0) return (ls_rows){.list = list, .count = count};
    const size_t size = rows->order.batch_size;
    const ls_range own = ls_coord_rows(ls_program_coord(&(ls_program){.comm = session->exec.comm}),
                                       size, ls_infeed_rows(infeed, step - 1));
    count = ls_min(own.count, MOST_ROWS);
    for (size_t i = 0; i < count; i++)
        list[i] = (uint32_t)((step - 1) % infeed->slots * size + own.first + i);
    return (ls_rows){.list = list, .count = count};
}

typedef struct weight_stats {
    const ls_network *network;
    ls_summary *summary;
} weight_stats;

static ls_status summarise_layers(void *context, const ls_batch *batch, ls_error *err)
{
    const weight_stats *job = context;
    (void)err;
    for (size_t i = 0; i < job->network->layer_count; i++) {
        const size_t count = batch->row_count * job->network->layers[i]->columns;
        char tag[MOST_TAG];
        (void)snprintf(tag, sizeof tag, "%s/fraction_of_zero_values", job->network->layer_names[i]);
        ls_summary_add_scalar(job->summary, tag,
                              (double)count_zeros(batch->outputs[i], count) / (double)count);
        (void)snprintf(tag, sizeof tag, "%s/activation", job->network->layer_names[i]);
        ls_summary_add_histogram(job->summary, tag, batch->outputs[i], count);
    }
    return LS_OK;
}

static ls_status measure_layers(const ls_session *session, ls_rows rows, ls_summary *summary,
                                ls_error *err)
{
    const ls_examples *examples = &session->state->rows.training.examples;
    const ls_row_order order = {.rows = rows, .batch_size = MOST_ROWS};
    ls_network network;
    ls_loop *loop = NULL;
    ls_status status = ls_network_build(&session->state->spec, LS_PREDICT, examples, &network, err);
    const ls_program program = {.graph = network.graph,
                                .outputs = network.layers,
                                .output_count = network.layer_count,
                                .weights = session->state->weights,
                                .serving = true};
    if (status == LS_OK)
        status = ls_loop_create(&session->scoring_exec, program,
                                (ls_loop_ends){.examples = examples, .order = &order}, &loop, err);
    if (status == LS_OK)
        status = ls_loop_run(loop, (ls_step_range){.first = 0, .end = 1, .horizon = 1},
                             summarise_layers, &(weight_stats){&network, summary}, err);
    ls_loop_destroy(loop);
    ls_graph_destroy(network.graph);
    return status;
}

typedef struct sparsity {
    ls_summary *summary;
    size_t zeros, count;
} sparsity;

static ls_status measure_block(void *context, const ls_variable_block *block, ls_error *err)
{
    sparsity *found = context;
    LS_TRY(ls_variable_block_get(block, err));
    if (strcmp(block->buffer->variable->name, LS_LINEAR_BIAS) != 0) {
        found->zeros += count_zeros(block->values, block->count);
        found->count += block->count;
    } else if (block->count == 1) {
        ls_summary_add_scalar(found->summary, "bias", (double)block->values[0]);
    } else {
        ls_summary_add_histogram(found->summary, "bias", block->values, block->count);
    }
    return LS_OK;
}

/* Of a table that other tasks hold, the first rows stand for all. */
static ls_status measure_linear(const ls_session *session, ls_summary *summary, ls_error *err)
{
    enum { MOST_FETCHED_ROWS = 1 << 18 };
    const ls_weights *weights = session->state->weights;
    sparsity found = {.summary = summary};
    for (const ls_variable_buffer *buffer = weights->variables;
         buffer < weights->variables + weights->count; buffer++) {
        const ls_variable_spec *variable = buffer->variable;
        if (strcmp(variable->name, LS_LINEAR_BIAS) != 0 && !ls_is_linear_weights(variable->name))
            continue;
        const ls_range rows = {0, buffer->store ? ls_min(variable->rows, MOST_FETCHED_ROWS)
                                                : variable->rows};
        LS_TRY(ls_exec_context_fetch(&session->exec, buffer, err));
        LS_TRY(ls_visit_blocks(buffer, variable->serving_part, rows, measure_block, &found, err));
    }
    ls_summary_add_scalar(summary, "fraction_of_zero_weights",
                          (double)found.zeros / (double)found.count);
    return LS_OK;
}

ls_status ls_add_activation_stats(const ls_session *session, uint64_t step, ls_summary *summary,
                                  ls_error *err)
{
    const ls_spec *spec = &session->state->spec;
    uint32_t list[MOST_ROWS];
    const ls_rows rows = choose_rows(session, step, list);
    if (rows.count > 0) LS_TRY(measure_layers(session, rows, summary, err));
    if (spec->custom.build || spec->features.deep_count == spec->features.count) return LS_OK;
    return measure_linear(session, summary, err);
}
