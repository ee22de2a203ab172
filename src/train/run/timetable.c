#include "train/run/timetable.h"

#include "base/numbers.h"

/* The average of the weights spans up to 1,000 steps, so a shorter wait could miss a gain. */
enum { LEAST_PATIENCE_STEPS = 1500, MOST_PATIENCE_EPOCHS = 10 };

static uint64_t or_never(uint64_t steps)
{
    return steps > 0 ? steps : LS_NEVER;
}

ls_timetable ls_timetable_of(const ls_job *job, uint64_t epoch_steps)
{
    const bool grows = job->validation.patience == 0 && job->validation.per_epoch > 1;
    const uint64_t epochs = grows ? MOST_PATIENCE_EPOCHS : job->validation.patience;
    return (ls_timetable){.epoch_steps = epoch_steps,
                          .last_step = job->run.last_step,
                          .patience_steps = or_never(epochs * epoch_steps),
                          .checkpoint_steps = or_never(job->saving.checkpoint_steps),
                          .eval_steps = or_never(job->run.eval_every),
                          .listen_steps = or_never(job->run.listen_every),
                          .validations = ls_max(job->validation.per_epoch, 1),
                          /* A gain that buys half as long again must be worth that. */
                          .least_gain = grows ? 2e-3 : 1e-4,
                          .patience_grows = grows};
}

/* They divide each epoch as evenly as whole steps can, and the last is at its end. */
uint64_t ls_next_validation(const ls_timetable *timetable, uint64_t steps)
{
    const uint64_t epoch = timetable->epoch_steps, count = timetable->validations;
    if (epoch == LS_NEVER) return LS_NEVER;
    const uint64_t into = steps % epoch;
    return steps - into + ls_ceil_div((into * count / epoch + 1) * epoch, count);
}

/* Gains come further apart as a run goes on. Every row is seen once, and one bad score is no end.
 */
static uint64_t grown_end(const ls_timetable *timetable, uint64_t gain)
{
    const uint64_t wait = ls_min(ls_max(gain / 2, LEAST_PATIENCE_STEPS), timetable->patience_steps);
    const uint64_t second = ls_next_validation(timetable, ls_next_validation(timetable, gain));
    return ls_next_validation(timetable,
                              ls_max(ls_max(gain + wait, second), timetable->epoch_steps) - 1);
}

uint64_t ls_end_of_patience(const ls_timetable *timetable, const ls_progress *progress)
{
    if (timetable->patience_steps == LS_NEVER) return LS_NEVER;
    /* The first validation always counts as a gain. */
    const uint64_t gain = progress->gain_step > 0
                              ? progress->gain_step - progress->first_step
                              : ls_next_validation(timetable, ls_progress_own_steps(progress));
    return progress->first_step + (timetable->patience_grows ? grown_end(timetable, gain)
                                                             : gain + timetable->patience_steps);
}
