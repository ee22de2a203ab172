/* Where each schedule starts, and how long it is. The job stores both, so a resumed run, or one
 * from job.json, has nothing to decide. */
#include <inttypes.h>

#include "job/resolve/builder.h"

#define START LS_TERM(schedule.start)
#define LENGTH LS_TERM(schedule.decay_steps)

static ls_choice steps_or_none(bool any, uint64_t steps)
{
    return (ls_choice){any ? ls_json_count(steps) : json_null(), LS_FROM_RULE};
}

static bool is_detail(const ls_setting *setting)
{
    return setting->schedules || setting == LS_TERM(schedule.warmup_steps);
}

/* For a model that goes on with new rows: a schedule that is changed, or has run out, starts again.
 * Each tower gets a length of its own, since only one of them may. */
static ls_status restart(const ls_job_builder *in, ls_tower *tower)
{
    const ls_job *job = in->job;
    const uint64_t first_step = in->inputs->first_step, last_step = job->run.last_step;
    const bool named = ls_tower_value(job->stated, tower, LS_TERM(schedule.decay));
    bool changed = named;
    for (const ls_setting *each = ls_all_settings; each->name; each++) {
        if (!is_detail(each)) continue;
        /* A schedule that is named takes nothing from the old one. */
        if (ls_tower_value(job->stated, tower, each))
            changed = true;
        else if (named)
            LS_TRY(ls_tower_put(in, tower, each, ls_choice_of(NULL, LS_FROM_RULE)));
    }
    if (named) LS_TRY(ls_fill_tower(in, tower, true));

    ls_schedule schedule = tower->optimizer.schedule;
    const bool decays = schedule.decay != LS_NO_DECAY;
    /* A wide tower with no length of its own takes the plain one. An imported one may have none. */
    const bool has_length =
        ls_tower_value(job->stated, tower, LENGTH) ||
        (decays && !ls_tower_value(job->values, tower, LENGTH) && ls_job_stated(job, LENGTH));
    const bool again = changed || has_length || ls_schedule_end(schedule) <= first_step ||
                       (decays && schedule.decay_steps == 0);
    if (again && !ls_tower_value(job->stated, tower, START)) schedule.start = first_step;
    LS_TRY(ls_tower_put(in, tower, START,
                        steps_or_none(ls_schedule_varies(schedule), schedule.start)));

    const uint64_t decays_from = schedule.start + schedule.warmup_steps;
    const bool open =
        named || schedule.decay_steps == 0 || (again && schedule.decay == LS_COSINE_DECAY);
    if (open && !has_length && last_step != UINT64_MAX && last_step > decays_from)
        schedule.decay_steps = last_step - decays_from;
    if (decays ? schedule.decay_steps == 0 : has_length) return LS_OK;
    return ls_tower_put(in, tower, LENGTH, steps_or_none(decays, schedule.decay_steps));
}

/* If the tower has a schedule with no length, raises `longest` to the steps after its warm-up. */
static ls_status measure(const ls_job *job, const ls_tower *tower, uint64_t *longest, ls_error *err)
{
    const ls_schedule schedule = tower->optimizer.schedule;
    const uint64_t last_step = job->run.last_step,
                   steps = last_step - ls_min(schedule.start, last_step);
    if (schedule.decay == LS_NO_DECAY || schedule.decay_steps > 0) return LS_OK;
    if (last_step != UINT64_MAX && steps > schedule.warmup_steps) {
        *longest = ls_max(*longest, steps - schedule.warmup_steps);
        return LS_OK;
    }
    if (last_step == UINT64_MAX)
        return ls_refuse_tower_option(err, job, tower, LS_TERM(schedule.decay),
                                      " needs a length, and this run's is not known; give "
                                      "--decay-steps or --steps, or --epochs with a data set");
    return ls_refuse_tower_option(err, job, tower,
                                  steps > 0 ? LS_TERM(schedule.warmup_steps) : START,
                                  " leaves none of the run's %" PRIu64
                                  " steps for the schedule; lower it, or give --decay-steps",
                                  steps > 0 ? steps : last_step);
}

static ls_status check_end(const ls_job *job, const ls_tower *tower, ls_error *err)
{
    const uint64_t end = ls_schedule_end(tower->optimizer.schedule);
    if (job->run.last_step == UINT64_MAX || job->run.last_step <= end) return LS_OK;
    ls_error_set(err, LS_INVALID_ARGUMENT,
                 "the cosine schedule reaches a rate of 0 at step %" PRIu64
                 ", so going on to step %" PRIu64
                 " would learn nothing; start a run with a longer ",
                 end, job->run.last_step);
    ls_append_tower_option(err, job, tower, LENGTH);
    ls_error_append(err, ", or with ");
    ls_append_tower_option(err, job, tower, LS_TERM(schedule.alpha));
    ls_error_append(err, " above 0");
    return LS_INVALID_ARGUMENT;
}

ls_status ls_settle_schedules(const ls_job_builder *in)
{
    ls_job *job = in->job;
    /* The wide tower goes first, while the length that it may have shared is still there. */
    for (size_t i = job->tower_count; ls_takes_new_rows(in->inputs->stored) && i-- > 0;)
        LS_TRY(restart(in, &job->towers[i]));
    uint64_t longest = 0;
    for (size_t i = 0; i < job->tower_count; i++) {
        LS_TRY(ls_fill_tower(in, &job->towers[i], false));
        LS_TRY(measure(job, &job->towers[i], &longest, in->err));
    }
    if (longest > 0) LS_TRY(ls_job_put(in, LENGTH, steps_or_none(true, longest)));
    for (size_t i = 0; i < job->tower_count; i++) {
        LS_TRY(ls_fill_tower(in, &job->towers[i], false));
        LS_TRY(check_end(job, &job->towers[i], in->err));
    }
    return LS_OK;
}
