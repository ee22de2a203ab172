/* A custom training loop: fits y = 3a - 2b + 1, and counts rows in a sync-on-read variable.
 * usage: custom_loop CHECKPOINT [SETTING=VALUE]...     such as replicas=4 */
#include <lockstep/lockstep.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 1003, EPOCHS = 20 };

typedef struct job {
    ls_strategy *strategy;
    ls_dataset *dataset;
    ls_function *function;
    ls_variable *rows_seen;
    uint64_t step;
} job;

static ls_status make_dataset(job *self, const ls_settings *settings, ls_error *err)
{
    static float x[ROWS][2], y[ROWS];
    for (int row = 0; row < ROWS; row++) {
        x[row][0] = (float)(row % 17 - 8) / 8;
        x[row][1] = (float)(row % 9 - 4) / 4;
        y[row] = 3 * x[row][0] - 2 * x[row][1] + 1;
    }
    ls_array *arrays[] = {ls_array_create(ROWS, 2, x[0]), ls_array_create(ROWS, 1, y)};
    const ls_status status =
        ls_strategy_distribute(self->strategy, arrays, 2, settings, &self->dataset, err);
    ls_array_destroy(arrays[0]);
    ls_array_destroy(arrays[1]);
    return status;
}

static ls_status make_model(job *self, const ls_settings *settings, ls_error *err)
{
    ls_graph *graph = ls_strategy_graph(self->strategy, true);
    ls_tensor *x = ls_graph_input(graph, 2);
    ls_tensor *y = ls_graph_input(graph, 1);
    ls_tensor *miss = ls_graph_subtract(graph, ls_graph_dense(graph, x, 1), y);
    ls_tensor *losses = ls_graph_multiply(graph, miss, miss);
    /* The mean covers the global batch, so nothing is divided by the count of replicas. */
    ls_status status =
        ls_strategy_compile(self->strategy, graph, ls_graph_batch_mean(graph, losses), &losses, 1,
                            settings, &self->function, err);
    ls_array *zero = ls_array_create(1, 1, NULL);
    if (status == LS_OK)
        status = ls_strategy_create_variable(self->strategy, "rows_seen", zero, LS_SYNC_ON_READ,
                                             LS_AGGREGATE_SUM, &self->rows_seen, err);
    ls_array_destroy(zero);
    return status;
}

/* Runs on every replica, and gives the loss of each of its rows. */
static ls_status take_step(void *context, ls_replica *replica, ls_array **losses, ls_error *err)
{
    const job *self = context;
    ls_array *batch[2] = {NULL, NULL};
    ls_status status = ls_replica_batch(replica, self->dataset, self->step, batch, 2, err);
    if (status == LS_OK)
        status = ls_replica_compute(replica, self->function, self->step, batch, 2, losses, 1, err);
    if (status == LS_OK) status = ls_replica_apply_gradients(replica, self->function, err);
    ls_array *count = ls_array_create(1, 1, &(float){(float)ls_array_rows(batch[0])});
    if (status == LS_OK) status = ls_variable_assign_add(self->rows_seen, replica, count, err);
    ls_array_destroy(count);
    ls_array_destroy(batch[0]);
    ls_array_destroy(batch[1]);
    return status;
}

static ls_status train_until(job *self, uint64_t end, ls_error *err)
{
    const uint64_t first = self->step;
    ls_status status = ls_strategy_next_step(self->strategy, first, end, &self->step, err);
    while (status == LS_OK && self->step < end) {
        ls_value *losses = NULL;
        ls_array *mean = NULL;
        status = ls_strategy_run(self->strategy, take_step, self, &losses, err);
        /* Along the rows, so that the result does not depend on how they were divided. */
        if (status == LS_OK)
            status = ls_strategy_reduce(self->strategy, LS_REDUCE_MEAN, losses, LS_AXIS_ROWS, &mean,
                                        err);
        if (status == LS_OK && self->step % 80 == 0)
            (void)printf("step %d: loss %.9g\n", (int)self->step, (double)ls_array_values(mean)[0]);
        ls_array_destroy(mean);
        ls_value_destroy(losses);
        if (status == LS_OK)
            status = ls_strategy_next_step(self->strategy, first, end, &self->step, err);
    }
    return status;
}

/* It saves between loops, when no worker is in the middle of a step. */
static ls_status train(job *self, const char *path, ls_error *err)
{
    const uint64_t epoch = ls_dataset_epoch_steps(self->dataset);
    ls_status status = LS_OK;
    for (uint64_t end = epoch; status == LS_OK && end <= EPOCHS * epoch; end += epoch) {
        if (end <= self->step) continue;
        status = train_until(self, end, err);
        if (status == LS_OK) status = ls_strategy_save(self->strategy, path, end, err);
    }
    return status;
}

static ls_status print_variable(const job *self, const char *name, ls_error *err)
{
    ls_array *value = NULL;
    const ls_status status =
        ls_variable_read(ls_strategy_find_variable(self->strategy, name), NULL, &value, err);
    for (size_t i = 0; i < ls_array_rows(value); i++)
        (void)printf("%s[%zu] = %.9g\n", name, i, (double)ls_array_values(value)[i]);
    ls_array_destroy(value);
    return status;
}

static bool is_server(const ls_settings *settings)
{
    ls_report *task = NULL;
    const bool found = ls_task_describe(settings, &task, NULL) == LS_OK &&
                       strcmp(ls_report_text(task, "role"), "server") == 0;
    ls_report_destroy(task);
    return found;
}

static ls_status run(job *self, const char *path, const ls_settings *settings, ls_error *err)
{
    if (is_server(settings)) return ls_worker_serve(settings, NULL, NULL, err);
    ls_status status = ls_strategy_create(settings, &self->strategy, err);
    if (status == LS_OK) status = make_dataset(self, settings, err);
    if (status == LS_OK) status = make_model(self, settings, err);
    if (status != LS_OK) return status;
    status = ls_strategy_restore(self->strategy, path, &self->step, err);
    if (status == LS_OK || status == LS_NOT_FOUND) status = train(self, path, err);
    if (status == LS_OK) status = print_variable(self, "kernel", err);
    return status == LS_OK ? print_variable(self, "rows_seen", err) : status;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        (void)fprintf(stderr, "usage: %s CHECKPOINT [SETTING=VALUE]...\n", argv[0]);
        return 2;
    }
    ls_settings *settings = ls_settings_create();
    ls_settings_set(settings, "optimizer", "sgd");
    ls_settings_set_int(settings, "batch_size", 64);
    for (int i = 2; i < argc; i++) {
        char *equals = strchr(argv[i], '=');
        if (equals) *equals = '\0';
        ls_settings_set(settings, argv[i], equals ? equals + 1 : "");
    }
    ls_error err;
    job self = {0};
    const bool done = run(&self, argv[1], settings, &err) == LS_OK;
    if (!done) (void)fprintf(stderr, "%s\n", err.message);
    ls_dataset_destroy(self.dataset);
    ls_strategy_destroy(self.strategy);
    ls_settings_destroy(settings);
    return !done;
}
