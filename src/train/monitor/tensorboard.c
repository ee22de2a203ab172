#include "train/monitor/tensorboard.h"

#include "base/os/clock.h"
#include "train/monitor/activation_stats.h"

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
    const ls_loop_times times = ls_loop_times_of(tensorboard->session->loop);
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
