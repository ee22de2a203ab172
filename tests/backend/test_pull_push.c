/* The calls that a run of steps makes on a parameter store that applies the writes, and their
 * failures. */
#include "backend/param_store.h"
#include "support/rig.h"

enum { STEPS = 4, COLUMNS = 3 };

static const float rows[STEPS * COLUMNS] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};

/* A letter for each call: q for a request, r for its reply, the step of a push, s to settle. */
static const char all_calls[] = "qrqr0qr1qr23s";

typedef struct recorder {
    ls_param_store store;
    char calls[2 * sizeof all_calls];
    size_t count, failing;
    float pushed[STEPS][COLUMNS];
} recorder;

static ls_status record(ls_param_store *store, char call, ls_error *why)
{
    recorder *self = (recorder *)store;
    self->calls[self->count] = call;
    return self->count++ == self->failing ? ls_fail(why, LS_IO_ERROR, "the server has gone")
                                          : LS_OK;
}

static ls_status add(ls_param_store *self, const ls_graph *graph, ls_variable_buffer *added,
                     size_t count, ls_error *why)
{
    (void)self, (void)graph, (void)added, (void)count, (void)why;
    return LS_OK;
}

static ls_status request(ls_param_store *self, const ls_pulled_vars *pulled_vars, ls_error *why)
{
    (void)pulled_vars;
    return record(self, 'q', why);
}

static ls_status receive(ls_param_store *self, const ls_pulled_vars *pulled_vars, ls_error *why)
{
    (void)pulled_vars;
    return record(self, 'r', why);
}

static ls_status push(ls_param_store *self, const ls_pulled_vars *pulled_vars,
                      const ls_batch *batch, ls_error *why)
{
    memcpy(((recorder *)self)->pushed[batch->step], pulled_vars->list->write,
           sizeof(float[COLUMNS]));
    return record(self, (char)('0' + batch->step), why);
}

static ls_status settle(ls_param_store *self, ls_error *why)
{
    return record(self, 's', why);
}

/* The loss is x w, and step i takes row i alone, so that row is its gradient. */
static ls_status run_steps(recorder *store)
{
    static const ls_param_store_calls calls = {
        .add = add, .request = request, .receive = receive, .push = push, .settle = settle};
    store->store = (ls_param_store){&calls, .holds_all = true};
    rig on = rig_create(1, STEPS);
    ls_settings *settings = SETTINGS("optimizer=sgd", "average_weights=false");
    ls_tensor *scores = ls_graph_matmul(on.graph, rig_given_input(&on, COLUMNS, rows),
                                        rig_variable(&on, LS_VARIABLE_MATRIX, COLUMNS, 1));
    ls_graph_train(on.graph, job_of(settings), ls_graph_sum_rows(on.graph, scores));
    ls_program program = {on.graph, .batch_size = 1, .most_rows = 1};
    ls_pool *pool = NULL;
    ls_executable *plan = NULL;
    OK(ls_weights_create(on.graph, 1, &store->store, &program.weights, &err));
    OK(ls_pool_create(1, &pool, &err));
    OK(ls_plan_create(&program, ls_kernels_usable(0), pool, &plan, &err));
    OK(ls_pull_push_create(&program, plan, pool, &plan, &err));

    ls_batch batches[STEPS];
    for (size_t step = 0; step < STEPS; step++)
        batches[step] = (ls_batch){on.feeds, on.order + step, 1, step};
    size_t done = 0;
    const ls_status status = plan->backend->run(plan, LS_WHOLE_STEP, batches, STEPS, &done, &err);
    ls_executable_destroy(plan);
    ls_pool_destroy(pool);
    ls_weights_destroy(program.weights);
    ls_graph_destroy(on.graph);
    ls_settings_destroy(settings);
    return status;
}

TEST(each_step_pushes_its_own_gradient_while_the_next_runs)
{
    recorder store = {.failing = SIZE_MAX};
    OK(run_steps(&store));
    assert_string_equal(store.calls, all_calls);
    assert_memory_equal(store.pushed, rows, sizeof rows);
}

TEST(a_failure_on_either_thread_ends_the_run)
{
    for (size_t failing = 0; all_calls[failing]; failing++) {
        recorder store = {.failing = failing};
        REFUSED(run_steps(&store), LS_IO_ERROR, "the server has gone");
        assert_int_equal(store.count, failing + 1);
    }
}

RUN_TESTS(CASE(each_step_pushes_its_own_gradient_while_the_next_runs),
          CASE(a_failure_on_either_thread_ends_the_run))
