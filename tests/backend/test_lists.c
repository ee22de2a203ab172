/* Weighted lookups and indicators, against values worked out on paper. */
#include "graph/optimizer.h"
#include "support/rig.h"

enum { ROWS = 3, LENGTH = 4, WIDTH = 2, TABLE_ROWS = 3 };

static const float table_values[TABLE_ROWS * WIDTH] = {3, 4, 1, 0, 0, 2};

/* A list with a negative weight; one with a repeat and an id out of range; and an empty one. */
static const int32_t lists[ROWS][LENGTH] = {{0, 1, 2, -1}, {1, 7, 1, -1}, {-1, -1, -1, -1}};
static const float list_weights[ROWS][LENGTH] = {{3, 4, -1, NAN}, {1, 9, 1, NAN}, {NAN, 1, 1, 1}};

typedef struct inputs {
    ls_tensor *table, *ids, *weights;
} inputs;

static inputs feed(rig *on, size_t length)
{
    int32_t *ids = scratch_memory(ROWS * length, sizeof *ids);
    float *weights = scratch_memory(ROWS * length, sizeof *weights);
    for (size_t i = 0; i < ROWS * length; i++) {
        ids[i] = i % length < LENGTH ? lists[i / length][i % length] : -1;
        weights[i] = i % length < LENGTH ? list_weights[i / length][i % length] : 5;
    }
    inputs made = {rig_variable(on, LS_VARIABLE_TABLE, TABLE_ROWS, WIDTH)};
    made.ids = rig_given_ids(on, length, ids);
    made.weights = rig_given_input(on, length, weights);
    return made;
}

/* Takes a step, and destroys the graph. Gives `output`, or if that is NULL the table. */
static const float *run(rig *on, ls_tensor *output, const ls_kernels *kernels)
{
    ls_weights *weights = rig_weights(on);
    ls_variable_buffer_write(weights->variables, 0, (ls_range){0, TABLE_ROWS}, table_values);
    float *values = scratch_memory((size_t)ROWS * TABLE_ROWS, sizeof *values);
    rig_step(on, (ls_program){NULL, &output, output != NULL, weights}, kernels, 0, &values);
    if (!output) values = read_part(weights->variables, 0);
    ls_weights_destroy(weights);
    ls_graph_destroy(on->graph);
    return values;
}

static const float *combined(size_t length, bool weighted, ls_combiner combiner, float max_norm,
                             const ls_kernels *kernels)
{
    rig on = rig_create(0, ROWS);
    const inputs in = feed(&on, length);
    return run(&on,
               ls_graph_combine(on.graph, in.table, in.ids, weighted ? in.weights : NULL, combiner,
                                max_norm),
               kernels);
}

TEST(combiners_with_weights_and_max_norm)
{
    static const struct {
        bool weighted;
        ls_combiner combiner;
        float max_norm, wanted[ROWS * WIDTH];
    } cases[] = {{true, LS_COMBINE_SUM, 0, {13, 10, 2, 0}},
                 {true, LS_COMBINE_MEAN, 0, {13 / 7.0F, 12 / 7.0F, 1, 0}},
                 {true, LS_COMBINE_SQRTN, 0, {13 / 5.0F, 12 / 5.0F, 1.41421356F, 0}},
                 {true, LS_COMBINE_SUM, 2.5F, {8.5F, 4, 2, 0}},
                 {false, LS_COMBINE_MEAN, 1, {1.6F / 3, 1.8F / 3, 1, 0}},
                 {false, LS_COMBINE_MEAN, 0, {4 / 3.0F, 2, 1, 0}}};
    for (size_t i = 0; i < 2 * LS_COUNT(cases); i++) {
        const ls_kernels *kernels = i % 2 ? ls_kernels_usable(0) : NULL;
        const size_t at = i / 2;
        const float *got = combined(LENGTH, cases[at].weighted, cases[at].combiner,
                                    cases[at].max_norm, kernels),
                    *padded = combined(35, cases[at].weighted, cases[at].combiner,
                                       cases[at].max_norm, kernels);
        for (size_t value = 0; value < LS_COUNT(cases[at].wanted); value++)
            CLOSE(got[value], cases[at].wanted[value], 1e-6);
        assert_memory_equal(got, padded, sizeof cases[at].wanted);
    }
}

TEST(an_indicator_sums_weights_of_either_sign)
{
    const float wanted[ROWS * TABLE_ROWS] = {3, 4, -1, 0, 2, 0};
    for (size_t i = 0; i < 2; i++) {
        rig on = rig_create(0, ROWS);
        const inputs in = feed(&on, LENGTH);
        const float *got = run(&on, ls_graph_indicator(on.graph, in.ids, in.weights, TABLE_ROWS),
                               i ? ls_kernels_usable(0) : NULL);
        assert_memory_equal(got, wanted, sizeof wanted);
    }
}

static void minimize_sum(rig *on, ls_tensor *x)
{
    ls_graph_minimize(on->graph, &(ls_optimizer){LS_SGD, 1, .weight_decay = 0.5},
                      ls_graph_sum_rows(on->graph, ls_graph_sum_columns(on->graph, x)));
}

TEST(an_id_left_out_for_its_weight_is_not_updated)
{
    rig on = rig_create(0, ROWS);
    const inputs in = feed(&on, LENGTH);
    minimize_sum(&on, ls_graph_combine(on.graph, in.table, in.ids, in.weights, LS_COMBINE_MEAN, 0));
    const float *table = run(&on, NULL, ls_kernels_usable(0));
    CLOSE(table[0], 1.5 - 3 / 7.0, 1e-6);
    CLOSE(table[3], -4 / 7.0 - 1, 1e-6);
    CLOSE(table[5], 2, 0);
}

static void expect_refusal(rig *on, const char *text)
{
    ls_error why = {0};
    assert_int_equal(ls_graph_check(on->graph, &why), LS_INVALID_ARGUMENT);
    if (!strstr(why.message, text)) FAIL("'%s' does not say '%s'", why.message, text);
    ls_graph_destroy(on->graph);
}

TEST(mistakes_are_named)
{
    for (size_t i = 0; i < 2; i++) {
        rig on = rig_create(0, ROWS);
        const inputs in = feed(&on, LENGTH);
        ls_tensor *learned =
            ls_graph_multiply(on.graph, in.weights, rig_variable(&on, LS_VARIABLE_VECTOR, 1, 1));
        minimize_sum(&on,
                     i ? ls_graph_indicator(on.graph, in.ids, learned, TABLE_ROWS)
                       : ls_graph_combine(on.graph, in.table, in.ids, learned, LS_COMBINE_SUM, 0));
        expect_refusal(&on, "ls_graph_stop_gradient");
    }
    rig on = rig_create(0, ROWS);
    inputs in = feed(&on, LENGTH);
    assert_null(ls_graph_indicator(on.graph, in.ids, rig_input(&on, 3), TABLE_ROWS));
    expect_refusal(&on, "[batch, 4] need weights of that shape, not [batch, 3]");
    on = rig_create(0, ROWS);
    in = feed(&on, LENGTH);
    assert_null(ls_graph_combine(on.graph, in.table, in.ids, NULL, LS_COMBINE_SUM, -1));
    expect_refusal(&on, "max_norm");
}

RUN_TESTS(CASE(combiners_with_weights_and_max_norm), CASE(an_indicator_sums_weights_of_either_sign),
          CASE(an_id_left_out_for_its_weight_is_not_updated), CASE(mistakes_are_named))
