#include "launch/job.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>

#include "launch/output.h"
#include "launch/process.h"

typedef struct task {
    task_name name;
    process_state state;
    line_stream streams[2];
    double started_at;
    double restart_at; /* of an elastic job's worker that has ended; or 0 */
    size_t restarts;   /* since it last ran for long */
} task;

/* A worker of an elastic job is started again after a pause, in which a chief that has failed too
 * will have ended. That stops once it has failed so often in a row, each time within so long. */
enum { PAUSE_SECONDS = 1, MOST_RESTARTS = 5, HEALTHY_SECONDS = 60 };

typedef enum job_phase { RUNNING, TERMINATED, KILLED } job_phase;

typedef struct job {
    const launch_plan *plan;
    const ls_loopback *cluster;
    size_t *restarts_left;
    task tasks[MOST_TASKS];
    size_t count, live;
    job_outcome job_outcome;
    bool doomed; /* the tasks that remain cannot finish */
    job_phase phase;
    double deadline; /* of this phase */
} job;

static void weigh(job *run, job_outcome found)
{
    if (found.kind > run->job_outcome.kind) run->job_outcome = found;
}

static ls_status start_task(job *run, size_t number, ls_error *err)
{
    int pipes[2];
    ls_status status = export_tf_config(run->plan, run->cluster, number, err);
    if (status == LS_OK) status = start_process(run->plan, number, pipes, err);
    if (status != LS_OK) return status;
    run->tasks[number] = (task){.name = name_task(run->plan, number),
                                .state = PROCESS_RUNNING,
                                .streams = {{pipes[0]}, {pipes[1]}},
                                .started_at = now(),
                                .restarts = run->tasks[number].restarts};
    run->live++;
    return LS_OK;
}

/* With servers or --min-workers, the chief does a lost worker's steps, and its own end decides the
 * job's. */
static bool is_dispensable(const job *run, const task *worker)
{
    return (run->plan->counts[TASK_PS] > 0 || run->plan->elastic) &&
           worker->name.kind == TASK_WORKER;
}

static bool wants_workers(const job *run)
{
    return !requested_stop() && !run->doomed && run->tasks->state != PROCESS_ENDED;
}

static void restart(job *run, task *ended)
{
    ls_error why;
    ended->restart_at = 0;
    if (wants_workers(run) && start_task(run, (size_t)(ended - run->tasks), &why) != LS_OK)
        (void)fprintf(stderr, "lockstep: %s\n", why.message);
}

static void replace_worker(job *run, task *ended, const siginfo_t *end, job_outcome found)
{
    if (found.kind == OUTCOME_SUCCESS || !wants_workers(run)) return;
    bool again = false;
    if (run->plan->elastic) {
        if (now() - ended->started_at >= HEALTHY_SECONDS) ended->restarts = 0;
        again = found.kind == OUTCOME_FAILED && ended->restarts++ < MOST_RESTARTS;
    } else {
        /* One that failed by itself would only do so again. */
        again = *run->restarts_left > 0 && end->si_code != CLD_EXITED;
        *run->restarts_left -= again;
    }
    (void)fprintf(stderr, "lockstep: %s; %s\n", found.reason,
                  again ? "starting it again" : "it is not started again");
    if (again && run->plan->elastic)
        ended->restart_at = now() + PAUSE_SECONDS;
    else if (again)
        restart(run, ended);
}

static void record_end(job *run, task *ended, const siginfo_t *end)
{
    run->live--;
    for (size_t i = 0; i < COUNT(ended->streams); i++)
        finish_lines(&ended->streams[i], &ended->name);
    if (run->phase != RUNNING) return; /* we caused it, so it tells nothing */
    const job_outcome found = judge_end(&ended->name, end);
    if (is_dispensable(run, ended)) {
        replace_worker(run, ended, end, found);
        return;
    }
    weigh(run, found); /* After a request to stop, the tasks may take as long as their save does. */
    const bool unsaved = found.kind == OUTCOME_STOPPED && end->si_code != CLD_EXITED &&
                         ended->name.kind != TASK_EVALUATOR;
    run->doomed |= found.kind == OUTCOME_FAILED || found.kind == OUTCOME_MISUSED ||
                   (!requested_stop() && (unsaved || found.kind == OUTCOME_CHIEF_STOPPED));
    if (found.kind != OUTCOME_SUCCESS && run->live > 0 && !requested_stop())
        (void)fprintf(stderr, "lockstep: %s%s\n", found.reason,
                      ended->name.kind == TASK_EVALUATOR && !run->doomed ? "; the others go on"
                                                                         : "");
}

static void check_tasks(job *run, bool wait)
{
    for (size_t i = 0; i < run->count; i++) {
        task *each = &run->tasks[i];
        if (each->restart_at > 0 && now() >= each->restart_at) restart(run, each);
        if (each->state == PROCESS_ENDED) continue;
        siginfo_t end;
        each->state = check_process(i, wait, &end);
        if (each->state == PROCESS_ENDED) record_end(run, each, &end);
    }
}

/* Whether the job is ending, and only servers, their workers and frozen tasks remain. */
static bool is_idle(const job *run)
{
    bool ending = requested_stop() != 0;
    for (const task *each = run->tasks; each < run->tasks + run->count; each++) {
        if (is_dispensable(run, each) &&
            (each->state == PROCESS_FROZEN || each->state == PROCESS_ENDED || run->plan->own))
            continue;
        if (each->state == PROCESS_RUNNING && each->name.kind != TASK_PS) return false;
        ending |= each->state == PROCESS_ENDED && each->name.kind <= TASK_WORKER;
    }
    return ending;
}

static void end_tasks(job *run)
{
    const bool first = run->phase == RUNNING;
    /* A second signal to stop would be one too many. */
    const int number = first && !requested_stop() ? SIGTERM : SIGKILL;
    for (const task *each = run->tasks; each < run->tasks + run->count; each++) {
        if (each->state == PROCESS_ENDED) continue;
        const bool frozen = each->state == PROCESS_FROZEN;
        (void)fprintf(stderr, "lockstep: %s %s; sending it %s\n", each->name.text,
                      frozen ? "is frozen" : "has not ended",
                      number == SIGTERM ? "SIGTERM" : "SIGKILL");
        /* A server that waits for more work has done nothing wrong. */
        if (first && !run->doomed && !is_dispensable(run, each) &&
            (frozen || each->name.kind != TASK_PS))
            weigh(run, judge_stuck(&each->name, frozen));
    }
    signal_processes(number);
    run->phase = number == SIGTERM ? TERMINATED : KILLED;
    /* Time to save, however short the grace. */
    run->deadline = number == SIGTERM ? now() + (run->plan->grace > 1 ? run->plan->grace : 1)
                                      : (double)INFINITY;
}

static void keep_time(job *run)
{
    if (run->phase == RUNNING) {
        if (!run->doomed && !stop_was_repeated() && !is_idle(run))
            run->deadline = (double)INFINITY;
        else if (isinf(run->deadline))
            run->deadline = now() + run->plan->grace;
    }
    if (now() >= run->deadline) end_tasks(run);
}

static void copy_output(job *run)
{
    struct pollfd watched[2 * MOST_TASKS + 1];
    const size_t streams = 2 * run->count;
    for (size_t i = 0; i < streams; i++)
        watched[i] = (struct pollfd){run->tasks[i / 2].streams[i % 2].from, POLLIN};
    watched[streams] = (struct pollfd){wakeup_pipe(), POLLIN};
    bool timed = !isinf(run->deadline);
    for (size_t i = 0; i < run->count; i++)
        timed |= run->tasks[i].restart_at > 0;
    if (poll(watched, streams + 1, timed ? 20 : -1) <= 0) return;
    for (size_t i = 0; i < streams; i++) {
        task *each = &run->tasks[i / 2];
        if (watched[i].revents) (void)copy_lines(&each->streams[i % 2], &each->name);
    }
}

ls_status run_job(const launch_plan *plan, const ls_loopback *cluster, size_t *restarts_left,
                  job_outcome *out, ls_error *err)
{
    job *run = calloc(1, sizeof *run);
    if (!run) return fail(err, LS_OUT_OF_MEMORY, "out of memory");
    run->plan = plan;
    run->deadline = (double)INFINITY;
    run->cluster = cluster;
    run->restarts_left = restarts_left;
    ls_status status = LS_OK;
    while (run->count < task_count(plan) && (status = start_task(run, run->count, err)) == LS_OK)
        run->count++;
    if (status != LS_OK) {
        run->phase = KILLED;
        signal_processes(SIGKILL);
    }
    for (;;) {
        clear_wakeups();
        check_tasks(run, run->phase == KILLED);
        if (run->live == 0) break;
        keep_time(run);
        copy_output(run);
    }
    *out = run->job_outcome;
    free(run);
    return status;
}
