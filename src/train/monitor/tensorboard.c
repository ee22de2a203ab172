#include "train/monitor/tensorboard.h"

#include <stdio.h>

#include "base/os/clock.h"
#include "canned/canned.h"

/* Statistics of a model's activations during training. They take a scoring pass of their own, so
 * the training steps are planned and run the same with or without them. */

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

/* Adds each layer's activations on a few training rows, and a linear model's bias and sparsity.
 * It involves no other worker. The weights must have taken `step` steps, at least one just now. */
static ls_status ls_add_activation_stats(const ls_session *session, uint64_t step,
                                         ls_summary *summary, ls_error *err)
{
    const ls_spec *spec = &session->state->spec;
    uint32_t list[MOST_ROWS];
    const ls_rows rows = choose_rows(session, step, list);
    if (rows.count > 0) LS_TRY(measure_layers(session, rows, summary, err));
    if (spec->custom.build || spec->features.deep_count == spec->features.count) return LS_OK;
    return measure_linear(session, summary, err);
}

/* Activation statistics take no more than this share of the time in steps, but for the first and
 * the last. */
static const double stats_share = 0.01;

static const char *const subdirectories[LS_LOG_COUNT] = {"", "validation", "eval"};

typedef struct sample {
    uint64_t step;
    double loss;
} sample;

void ls_tensorboard_close(ls_tensorboard *tensorboard)
{
    for (size_t i = 0; i < LS_LOG_COUNT; i++)
        ls_event_log_close(&tensorboard->logs[i]);
    ls_buffer_release(&tensorboard->samples);
    *tensorboard = (ls_tensorboard){0};
}

static void give_up(ls_tensorboard *tensorboard, ls_error *why)
{
    ls_error_prefix(why, "training goes on without TensorBoard events");
    tensorboard->warn(tensorboard->warn_context, why->message);
    ls_tensorboard_close(tensorboard);
}

ls_status ls_tensorboard_remove(const ls_model_dir *directory, ls_error *err)
{
    ls_status status = LS_OK;
    for (size_t i = 0; status == LS_OK && i < LS_LOG_COUNT; i++) {
        ls_event_log log;
        status = ls_event_log_open(directory, subdirectories[i], 0, &log, err);
        ls_event_log_close(&log);
    }
    return status;
}

void ls_tensorboard_open(ls_tensorboard *tensorboard, const ls_model_dir *directory,
                         const ls_session *session, uint64_t step, ls_warner *warn, void *context)
{
    const ls_job *job = session->state->spec.job;
    *tensorboard = (ls_tensorboard){.period = job->saving.save_summary_steps,
                                    .session = session,
                                    .warn = warn,
                                    .warn_context = context,
                                    .times = ls_session_times(session),
                                    .probed_step = step};
    ls_error why;
    for (size_t i = 0; tensorboard->period > 0 && i < LS_LOG_COUNT; i++)
        if (ls_event_log_open(directory, subdirectories[i], step, &tensorboard->logs[i], &why) !=
            LS_OK)
            give_up(tensorboard, &why);
}

static bool can_afford_stats(const ls_tensorboard *tensorboard)
{
    return tensorboard->stats_seconds <= stats_share * tensorboard->step_seconds;
}

uint64_t ls_tensorboard_fit_loop(const ls_tensorboard *tensorboard, uint64_t step, uint64_t steps)
{
    if (tensorboard->period == 0 || !can_afford_stats(tensorboard)) return steps;
    return ls_min(steps, tensorboard->period - step % tensorboard->period);
}

static sample take_sample(ls_tensorboard *tensorboard, uint64_t step)
{
    const sample taken = {step, tensorboard->loss_sum / (double)tensorboard->loss_count};
    tensorboard->loss_sum = 0;
    tensorboard->loss_count = 0;
    return taken;
}

void ls_tensorboard_note_step(ls_tensorboard *tensorboard, uint64_t step, double loss)
{
    if (tensorboard->period == 0) return;
    tensorboard->loss_sum += loss;
    tensorboard->loss_count++;
    if (step % tensorboard->period != 0) return;
    const sample taken = take_sample(tensorboard, step);
    tensorboard->logs[LS_TRAINING_LOG].failed |=
        !ls_buffer_append(&tensorboard->samples, &taken, sizeof taken);
}

static void add_sample(ls_tensorboard *tensorboard, sample taken, uint64_t step_now)
{
    ls_summary summary = {0};
    ls_summary_add_scalar(&summary, "loss", taken.loss);
    ls_summary_add_scalar(&summary, "global_step/sec", tensorboard->speed.steps);
    ls_summary_add_scalar(&summary, "examples/sec", tensorboard->speed.rows);
    ls_summary_add_scalar(&summary, "time/input_wait_ms",
                          1e3 * tensorboard->speed.input_wait / tensorboard->speed.steps);
    ls_summary_add_scalar(&summary, "time/compute_ms",
                          1e3 * tensorboard->speed.compute / tensorboard->speed.steps);
    ls_event_log_add(&tensorboard->logs[LS_TRAINING_LOG], taken.step,
                     (double)(step_now - taken.step) / tensorboard->speed.steps, &summary);
}

static ls_status add_activation_stats(ls_tensorboard *tensorboard, uint64_t step, ls_error *err)
{
    const double start = ls_now();
    ls_summary summary = {0};
    const ls_status status = ls_add_activation_stats(tensorboard->session, step, &summary, err);
    ls_event_log_add(&tensorboard->logs[LS_TRAINING_LOG], step, 0, &summary);
    tensorboard->probed_step = step;
    tensorboard->stats_seconds += ls_now() - start;
    return status;
}

static void publish(ls_tensorboard *tensorboard, uint64_t step, bool probes)
{
    ls_error why;
    if ((probes && add_activation_stats(tensorboard, step, &why) != LS_OK) ||
        ls_event_log_flush(&tensorboard->logs[LS_TRAINING_LOG], &why) != LS_OK)
        give_up(tensorboard, &why);
}

void ls_tensorboard_end_loop(ls_tensorboard *tensorboard, uint64_t step, uint64_t steps,
                             uint64_t rows, double seconds)
{
    if (tensorboard->period == 0) return;
    const ls_loop_times times = ls_session_times(tensorboard->session);
    tensorboard->speed = (struct ls_tensorboard_speed){
        .steps = (double)steps / seconds,
        .rows = (double)rows / seconds,
        .input_wait = (times.input_wait - tensorboard->times.input_wait) / seconds,
        .compute = (times.compute - tensorboard->times.compute) / seconds};
    tensorboard->times = times;
    const sample *samples = tensorboard->samples.data;
    const size_t count = tensorboard->samples.size / sizeof *samples;
    for (size_t i = 0; i < count; i++)
        add_sample(tensorboard, samples[i], step);
    tensorboard->samples.size = 0;
    /* As it was when this loop's length was chosen. */
    const bool probes = count > 0 && can_afford_stats(tensorboard);
    tensorboard->step_seconds += seconds;
    publish(tensorboard, step, probes);
}

void ls_tensorboard_finish(ls_tensorboard *tensorboard, uint64_t step)
{
    if (tensorboard->period == 0) return;
    if (tensorboard->loss_count > 0) add_sample(tensorboard, take_sample(tensorboard, step), step);
    publish(tensorboard, step, tensorboard->probed_step < step);
}

void ls_tensorboard_add_metrics(ls_tensorboard *tensorboard, ls_tensorboard_log which,
                                uint64_t step, json_t *metrics)
{
    ls_event_log *log = &tensorboard->logs[which];
    if (tensorboard->period == 0 || step <= log->last_step) return;
    ls_summary summary = {0};
    for (void *each = json_object_iter(metrics); each; each = json_object_iter_next(metrics, each))
        if (json_is_real(json_object_iter_value(each)))
            ls_summary_add_scalar(&summary, json_object_iter_key(each),
                                  json_real_value(json_object_iter_value(each)));
    ls_event_log_add(log, step, 0, &summary);
    ls_error why;
    if (ls_event_log_flush(log, &why) != LS_OK) give_up(tensorboard, &why);
}
