#include "train/monitor/activation_stats.h"

#include <stdio.h>

#include "model/canned.h"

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
    const ls_training_rows *rows = &session->rows;
    const ls_infeed *infeed = &rows->infeed;
    size_t count = ls_min(rows->order.rows.count, MOST_ROWS);
    for (size_t i = 0; i < count; i++)
        list[i] = (uint32_t)ls_rows_at(rows->order.rows, i * rows->order.rows.count / count);
    if (infeed->slots == 0) return (ls_rows){list, count};
    const size_t size = rows->order.batch_size;
    const ls_range own = ls_seat_rows(ls_program_seat(&(ls_program){.team = session->site.team}),
                                      size, ls_infeed_rows(infeed, step - 1));
    count = ls_min(own.count, MOST_ROWS);
    for (size_t i = 0; i < count; i++)
        list[i] = (uint32_t)((step - 1) % infeed->slots * size + own.first + i);
    return (ls_rows){list, count};
}

typedef struct reading {
    const ls_network *network;
    ls_summary *summary;
} reading;

static ls_status summarise_layers(void *context, const ls_batch *batch, ls_error *err)
{
    const reading *job = context;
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

static ls_status probe_layers(const ls_session *session, ls_rows rows, ls_summary *summary,
                              ls_error *err)
{
    const ls_examples *examples = &session->rows.training.examples;
    const ls_row_order order = {rows, MOST_ROWS};
    ls_network network;
    ls_loop *loop = NULL;
    ls_status status = ls_network_build(&session->spec, LS_PREDICT, examples, &network, err);
    const ls_program program = {network.graph, network.layers, network.layer_count,
                                session->weights, .serving = true};
    if (status == LS_OK)
        status = ls_loop_create(&session->scoring_site, program, (ls_loop_ends){examples, &order},
                                &loop, err);
    if (status == LS_OK)
        status = ls_loop_run(loop, (ls_span){0, 1, 1}, summarise_layers,
                             &(reading){&network, summary}, err);
    ls_loop_destroy(loop);
    ls_graph_destroy(network.graph);
    return status;
}

typedef struct sparsity {
    ls_summary *summary;
    size_t zeros, count;
} sparsity;

static ls_status probe_chunk(void *context, const ls_chunk *chunk, ls_error *err)
{
    sparsity *found = context;
    LS_TRY(ls_chunk_get(chunk, err));
    if (strcmp(chunk->stored->variable->name, LS_LINEAR_BIAS) != 0) {
        found->zeros += count_zeros(chunk->values, chunk->count);
        found->count += chunk->count;
    } else if (chunk->count == 1) {
        ls_summary_add_scalar(found->summary, "bias", (double)chunk->values[0]);
    } else {
        ls_summary_add_histogram(found->summary, "bias", chunk->values, chunk->count);
    }
    return LS_OK;
}

/* Of a table that other tasks hold, the first rows stand for all. */
static ls_status probe_linear(const ls_session *session, ls_summary *summary, ls_error *err)
{
    enum { MOST_FETCHED_ROWS = 1 << 18 };
    const ls_weights *weights = session->weights;
    sparsity found = {summary};
    for (const ls_stored *stored = weights->variables; stored < weights->variables + weights->count;
         stored++) {
        const ls_variable_spec *variable = stored->variable;
        if (strcmp(variable->name, LS_LINEAR_BIAS) != 0 && !ls_is_linear_weights(variable->name))
            continue;
        const ls_range rows = {0, stored->keeper ? ls_min(variable->rows, MOST_FETCHED_ROWS)
                                                 : variable->rows};
        LS_TRY(ls_site_fetch(&session->site, stored, err));
        LS_TRY(ls_visit_chunks(stored, variable->serving_part, rows, probe_chunk, &found, err));
    }
    ls_summary_add_scalar(summary, "fraction_of_zero_weights",
                          (double)found.zeros / (double)found.count);
    return LS_OK;
}

ls_status ls_probe(const ls_session *session, uint64_t step, ls_summary *summary, ls_error *err)
{
    const ls_spec *spec = &session->spec;
    uint32_t list[MOST_ROWS];
    const ls_rows rows = choose_rows(session, step, list);
    if (rows.count > 0) LS_TRY(probe_layers(session, rows, summary, err));
    if (spec->own.build || spec->features.deep_count == spec->features.count) return LS_OK;
    return probe_linear(session, summary, err);
}
