#include "strategy/replica.h"

#include <pthread.h>

#include "base/math/float_mode.h"

/* One run. The lock guards all that changes. */
typedef struct ls_crew {
    ls_replica_fn *function;
    void *context;
    size_t count;
    ls_replica *replicas;
    ls_value *results;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    ls_meeting **waiting; /* by replica */
    size_t arrived, held; /* replicas at this meeting, and meetings that are over */
    bool paused;          /* a meeting is being held */
    ls_error outcome;     /* of the latest */
    ls_error failure;     /* the first that ends the run */
} crew;

ls_status ls_strategy_require_context(const ls_strategy *strategy, const char *call, ls_error *err)
{
    if (!strategy) return ls_fail(err, LS_INVALID_ARGUMENT, "%s: the strategy is NULL", call);
    if (!strategy->crew || strategy->crew->paused) return LS_OK;
    return ls_fail(
        err, LS_INVALID_ARGUMENT,
        "%s is for the cross-replica context; a replica reaches that through ls_replica_merge_call",
        call);
}

/* Whether this meeting can never be held. */
static bool is_hopeless(crew *all, const ls_replica *waiter, const ls_meeting *meeting)
{
    for (size_t i = 0; i < all->count && all->failure.status == LS_OK; i++)
        if (all->replicas[i].returned)
            ls_error_set(&all->failure, LS_INVALID_ARGUMENT,
                         "replica %zu returned after %zu collective calls, while replica %zu makes "
                         "one more, %s; all must make the same calls",
                         ls_replica_id(&all->replicas[i]), all->replicas[i].meetings,
                         ls_replica_id(waiter), meeting->occasion.call);
    return all->failure.status != LS_OK;
}

static bool calls_agree(crew *all)
{
    const ls_occasion *first = &all->waiting[0]->occasion;
    for (size_t i = 1; i < all->count; i++) {
        const ls_occasion *other = &all->waiting[i]->occasion;
        const bool same_call = strcmp(other->call, first->call) == 0;
        if (same_call && other->subject == first->subject && other->detail == first->detail)
            continue;
        ls_error_set(&all->failure, LS_INVALID_ARGUMENT,
                     "collective call %zu of replica %zu is %s%s, and that of replica %zu is %s; "
                     "all must make the same calls",
                     all->held + 1, ls_replica_id(&all->replicas[i]), other->call,
                     same_call ? " with other arguments" : "", ls_replica_id(all->replicas),
                     first->call);
        return false;
    }
    return true;
}

static ls_status hold(ls_strategy *strategy, crew *all, ls_error *err)
{
    LS_TRY(ls_strategy_confer(strategy, all->waiting[0]->occasion, NULL, NULL, NULL, err));
    ls_value *arguments = ls_value_allocate(all->count);
    if (!arguments) return ls_fail_memory(err);
    for (size_t i = 0; i < all->count; i++)
        arguments->arrays[i] = ls_array_share(all->waiting[i]->argument);
    const ls_scope *outer = strategy->scope;
    strategy->scope = all->replicas[0].scope;
    const ls_float_mode callers = ls_float_mode_enter();
    const ls_status status = all->waiting[0]->hold(strategy, all->waiting, arguments, err);
    ls_float_mode_leave(&callers);
    strategy->scope = outer;
    ls_value_destroy(arguments);
    if (status != LS_OK) ls_error_prefix(err, "%s", all->waiting[0]->occasion.call);
    return status;
}

/* The first replica holds the meeting, so a merge function runs on the thread that began the run.
 */
static const ls_error *attend(ls_replica *replica, crew *all, ls_meeting *meeting)
{
    if (is_hopeless(all, replica, meeting)) return &all->failure;
    const size_t number = all->held;
    all->waiting[replica->local] = meeting;
    if (++all->arrived == all->count) (void)pthread_cond_broadcast(&all->changed);
    while (all->held == number && !(replica->local == 0 && all->arrived == all->count)) {
        if (is_hopeless(all, replica, meeting)) return &all->failure;
        (void)pthread_cond_wait(&all->changed, &all->lock);
    }
    if (all->held == number) {
        if (!calls_agree(all)) return &all->failure;
        all->paused = true;
        (void)pthread_mutex_unlock(&all->lock);
        ls_error outcome = {0};
        outcome.status = hold(replica->strategy, all, &outcome);
        (void)pthread_mutex_lock(&all->lock);
        all->paused = false;
        all->outcome = outcome;
        if (replica->strategy->discord.status != LS_OK) all->failure = replica->strategy->discord;
        all->arrived = 0;
        all->held++;
    }
    replica->meetings++;
    return &all->outcome;
}

ls_status ls_replica_meet(ls_replica *replica, ls_meeting meeting, ls_array **out, ls_error *err)
{
    if (out) *out = NULL;
    if (!replica)
        return ls_fail(err, LS_INVALID_ARGUMENT, "%s: the replica is NULL", meeting.occasion.call);
    crew *all = replica->strategy->crew;
    if (all->paused)
        return ls_fail(err, LS_INVALID_ARGUMENT, "%s is for a replica, not for a merge function",
                       meeting.occasion.call);
    (void)pthread_mutex_lock(&all->lock);
    const ls_error *outcome = attend(replica, all, &meeting);
    const ls_status status = outcome->status;
    if (status != LS_OK && err) *err = *outcome;
    if (status != LS_OK || replica->local == 0) (void)pthread_cond_broadcast(&all->changed);
    (void)pthread_mutex_unlock(&all->lock);
    if (out && status == LS_OK)
        *out = meeting.result;
    else
        ls_array_destroy(meeting.result);
    return status;
}

void ls_meeting_give_all(const ls_strategy *strategy, ls_meeting *const *all, ls_array *array)
{
    for (size_t i = 0; i < strategy->placement.replica_count; i++)
        all[i]->result = ls_array_share(array);
    ls_array_destroy(array);
}

static void run_replica(void *context, size_t thread)
{
    crew *all = context;
    ls_replica *replica = &all->replicas[thread];
    ls_error cause = {0};
    const ls_float_mode callers = ls_float_mode_enter();
    const ls_status status =
        all->function(all->context, replica, &all->results->arrays[thread], &cause);
    ls_float_mode_leave(&callers);

    (void)pthread_mutex_lock(&all->lock);
    replica->returned = true;
    if (status != LS_OK && all->failure.status == LS_OK) {
        /* A meeting's failure is everyone's, and already names whom it should. */
        const bool shared = all->outcome.status == status &&
                            strncmp(cause.message, all->outcome.message, sizeof cause.message) == 0;
        (void)ls_error_from_user(&all->failure, status, &cause);
        if (!shared) ls_error_prefix(&all->failure, "replica %zu", ls_replica_id(replica));
    }
    (void)pthread_cond_broadcast(&all->changed);
    (void)pthread_mutex_unlock(&all->lock);
}

static ls_status run(ls_strategy *strategy, crew *all, ls_arena *arena, ls_error *err)
{
    if (!strategy->threads) LS_TRY(ls_pool_create(all->count, &strategy->threads, err));
    all->replicas = LS_NEW(arena, ls_replica, all->count);
    all->waiting = LS_NEW(arena, ls_meeting *, all->count);
    all->results = ls_value_allocate(all->count);
    if (!all->replicas || !all->waiting || !all->results) return ls_fail_memory(err);
    for (size_t i = 0; i < all->count; i++)
        all->replicas[i] = (ls_replica){strategy, i, strategy->scope};
    strategy->crew = all;
    strategy->discord.status = LS_OK;
    ls_pool_run(strategy->threads, run_replica, all);
    /* Workers that were found at odds have already ended the run together. */
    const bool settled = strategy->discord.status != LS_OK;
    const ls_status status =
        settled ? ls_error_pass(err, &all->failure)
                : ls_strategy_confer(strategy, (ls_occasion){"the end of its function"},
                                     &all->failure, NULL, NULL, err);
    strategy->crew = NULL;
    for (size_t i = 0; i < all->count; i++)
        ls_arena_release(&all->replicas[i].arena);
    return status;
}

ls_status ls_strategy_run(ls_strategy *strategy, ls_replica_fn *function, void *context,
                          ls_value **results, ls_error *err)
{
    if (results) *results = NULL;
    if (!strategy || !function) return ls_fail_null(err, "an argument");
    if (strategy->crew)
        return ls_fail(
            err, LS_INVALID_ARGUMENT,
            "ls_strategy_run cannot be called while the strategy's replicas are running");
    LS_TRY(ls_holders_publish(strategy->presence.holders, err));
    crew all = {function, context, strategy->placement.replica_count,
                .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    ls_arena arena = {0};
    const ls_status status = run(strategy, &all, &arena, err);
    ls_arena_release(&arena);
    (void)pthread_cond_destroy(&all.changed);
    (void)pthread_mutex_destroy(&all.lock);
    if (results && status == LS_OK)
        *results = all.results;
    else
        ls_value_destroy(all.results);
    return status;
}
