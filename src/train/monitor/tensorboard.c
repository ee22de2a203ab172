#include "train/monitor/tensorboard.h"

#include "base/os/clock.h"
#include "train/monitor/activation_stats.h"

/* Probes take no more than this share of the time in steps, but for the first and the last. */
static const double probe_share = 0.01;

static const char *const subdirectories[LS_LOG_COUNT] = {"", "validation", "eval"};

typedef struct sample {
    uint64_t step;
    double loss;
} sample;

void ls_board_close(ls_board *board)
{
    for (size_t i = 0; i < LS_LOG_COUNT; i++)
        ls_event_log_close(&board->logs[i]);
    ls_buffer_release(&board->samples);
    *board = (ls_board){0};
}

static void give_up(ls_board *board, ls_error *why)
{
    ls_error_prefix(why, "training goes on without TensorBoard events");
    board->warn(board->warn_context, why->message);
    ls_board_close(board);
}

ls_status ls_board_remove(const ls_model_dir *directory, ls_error *err)
{
    ls_status status = LS_OK;
    for (size_t i = 0; status == LS_OK && i < LS_LOG_COUNT; i++) {
        ls_event_log log;
        status = ls_event_log_open(directory, subdirectories[i], 0, &log, err);
        ls_event_log_close(&log);
    }
    return status;
}

void ls_board_open(ls_board *board, const ls_model_dir *directory, const ls_session *session,
                   uint64_t step, ls_warner *warn, void *context)
{
    const ls_settings *job = session->spec.settings;
    *board = (ls_board){(uint64_t)ls_settings_int(job, "save_summary_steps"), session, warn,
                        context, .probed_step = step};
    ls_error why;
    for (size_t i = 0; board->period > 0 && i < LS_LOG_COUNT; i++)
        if (ls_event_log_open(directory, subdirectories[i], step, &board->logs[i], &why) != LS_OK)
            give_up(board, &why);
}

static bool can_afford_probe(const ls_board *board)
{
    return board->probe_seconds <= probe_share * board->step_seconds;
}

uint64_t ls_board_fit_loop(const ls_board *board, uint64_t step, uint64_t steps)
{
    if (board->period == 0 || !can_afford_probe(board)) return steps;
    return ls_min(steps, board->period - step % board->period);
}

static sample take_sample(ls_board *board, uint64_t step)
{
    const sample taken = {step, board->loss_sum / (double)board->loss_count};
    board->loss_sum = 0;
    board->loss_count = 0;
    return taken;
}

void ls_board_note_step(ls_board *board, uint64_t step, double loss)
{
    if (board->period == 0) return;
    board->loss_sum += loss;
    board->loss_count++;
    if (step % board->period != 0) return;
    const sample taken = take_sample(board, step);
    board->logs[LS_TRAINING_LOG].failed |= !ls_buffer_append(&board->samples, &taken, sizeof taken);
}

static void add_sample(ls_board *board, sample taken, uint64_t step_now)
{
    ls_summary summary = {0};
    ls_summary_add_scalar(&summary, "loss", taken.loss);
    ls_summary_add_scalar(&summary, "global_step/sec", board->speed.steps);
    ls_summary_add_scalar(&summary, "examples/sec", board->speed.rows);
    ls_summary_add_scalar(&summary, "time/input_wait_ms",
                          1e3 * board->speed.input_wait / board->speed.steps);
    ls_summary_add_scalar(&summary, "time/compute_ms",
                          1e3 * board->speed.compute / board->speed.steps);
    ls_event_log_add(&board->logs[LS_TRAINING_LOG], taken.step,
                     (double)(step_now - taken.step) / board->speed.steps, &summary);
}

static ls_status add_probe(ls_board *board, uint64_t step, ls_error *err)
{
    const double start = ls_now();
    ls_summary summary = {0};
    const ls_status status = ls_probe(board->session, step, &summary, err);
    ls_event_log_add(&board->logs[LS_TRAINING_LOG], step, 0, &summary);
    board->probed_step = step;
    board->probe_seconds += ls_now() - start;
    return status;
}

static void publish(ls_board *board, uint64_t step, bool probes)
{
    ls_error why;
    if ((probes && add_probe(board, step, &why) != LS_OK) ||
        ls_event_log_flush(&board->logs[LS_TRAINING_LOG], &why) != LS_OK)
        give_up(board, &why);
}

void ls_board_end_loop(ls_board *board, uint64_t step, uint64_t steps, uint64_t rows,
                       double seconds)
{
    if (board->period == 0) return;
    const ls_loop_times times = ls_loop_times_of(board->session->loop);
    board->speed = (struct ls_board_speed){(double)steps / seconds, (double)rows / seconds,
                                           (times.input_wait - board->times.input_wait) / seconds,
                                           (times.compute - board->times.compute) / seconds};
    board->times = times;
    const sample *samples = board->samples.data;
    const size_t count = board->samples.size / sizeof *samples;
    for (size_t i = 0; i < count; i++)
        add_sample(board, samples[i], step);
    board->samples.size = 0;
    /* As it was when this loop's length was chosen. */
    const bool probes = count > 0 && can_afford_probe(board);
    board->step_seconds += seconds;
    publish(board, step, probes);
}

void ls_board_finish(ls_board *board, uint64_t step)
{
    if (board->period == 0) return;
    if (board->loss_count > 0) add_sample(board, take_sample(board, step), step);
    publish(board, step, board->probed_step < step);
}

void ls_board_add_metrics(ls_board *board, ls_board_log which, uint64_t step, json_t *metrics)
{
    ls_event_log *log = &board->logs[which];
    if (board->period == 0 || step <= log->last_step) return;
    ls_summary summary = {0};
    for (void *each = json_object_iter(metrics); each; each = json_object_iter_next(metrics, each))
        if (json_is_real(json_object_iter_value(each)))
            ls_summary_add_scalar(&summary, json_object_iter_key(each),
                                  json_real_value(json_object_iter_value(each)));
    ls_event_log_add(log, step, 0, &summary);
    ls_error why;
    if (ls_event_log_flush(log, &why) != LS_OK) give_up(board, &why);
}
