/* What becomes of a schedule when a model goes on with new rows. All is settled here and written
 * into the job, so a resumed run, or one from the resolved job, has nothing to decide. */
#include "base/numbers.h"
#include "job/optimizer_settings.h"

static const char *const details[] = {"warmup_steps", "decay_steps", "alpha", "decay_rate",
                                      "staircase"};

typedef struct restart {
    ls_settings *job;
    ls_tower tower, asked; /* of the job, and of what was given */
    uint64_t first_step, last_step;
} restart;

/* A schedule that is named takes nothing from the old one. */
static void forget_old_schedule(const restart *self)
{
    for (size_t i = 0; i < LS_COUNT(details); i++)
        if (!ls_tower_given(self->asked, details[i]))
            ls_tower_unset(self->tower, self->job, details[i]);
    ls_tower_fill_defaults(self->tower, self->job);
}

static bool is_length_given(const restart *self)
{
    if (ls_tower_given(self->asked, "decay_steps")) return true;
    /* A wide tower with none of its own takes the plain one. */
    return ls_tower_reads(self->tower, "decay_steps") &&
           !ls_tower_given(self->tower, "decay_steps") &&
           ls_settings_given(self->asked.job, "decay_steps");
}

static bool starts_again(const restart *self, ls_schedule schedule)
{
    bool changed = ls_tower_given(self->asked, "schedule") || is_length_given(self);
    for (size_t i = 0; i < LS_COUNT(details); i++)
        changed |= ls_tower_given(self->asked, details[i]);
    /* An imported model's schedule may have no length yet. */
    return changed || ls_schedule_end(schedule) <= self->first_step ||
           (schedule.decay != LS_NO_DECAY && schedule.decay_steps == 0);
}

/* Each tower gets a length of its own, since only one of them may start again. */
static void settle_length(const restart *self, ls_schedule schedule, bool again)
{
    const uint64_t decays_from = schedule.start + schedule.warmup_steps;
    const bool open = ls_tower_given(self->asked, "schedule") || schedule.decay_steps == 0 ||
                      (again && schedule.decay == LS_COSINE_DECAY);
    if (open && !is_length_given(self) && self->last_step != UINT64_MAX &&
        self->last_step > decays_from)
        schedule.decay_steps = self->last_step - decays_from;
    if (schedule.decay_steps > 0)
        ls_tower_set(self->tower, self->job, "decay_steps", ls_json_count(schedule.decay_steps));
}

static void settle(const restart *self)
{
    if (ls_tower_given(self->asked, "schedule")) forget_old_schedule(self);
    ls_schedule schedule = ls_optimizer_of(self->tower).schedule;
    const bool again = starts_again(self, schedule);
    if (again && !ls_tower_given(self->asked, "schedule_start")) schedule.start = self->first_step;
    if (ls_schedule_varies(schedule))
        ls_tower_set(self->tower, self->job, "schedule_start", ls_json_count(schedule.start));
    else
        ls_tower_unset(self->tower, self->job, "schedule_start");
    if (schedule.decay != LS_NO_DECAY)
        settle_length(self, schedule, again);
    else if (!ls_tower_given(self->asked, "decay_steps"))
        ls_tower_unset(self->tower, self->job, "decay_steps");
}

void ls_optimizer_restart_schedules(const ls_settings *given, ls_settings *job, uint64_t first_step,
                                    uint64_t last_step)
{
    ls_tower towers[2];
    /* The wide tower goes first, while the length that it may have shared is still there. */
    for (size_t i = ls_towers_of(job, towers); i-- > 0;) {
        const ls_tower asked = {.job = given, .plain = towers[i].plain, .linear = towers[i].linear};
        settle(&(restart){.job = job,
                          .tower = towers[i],
                          .asked = asked,
                          .first_step = first_step,
                          .last_step = last_step});
    }
}
