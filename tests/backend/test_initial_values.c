/* First values are those of base/math/random.h, whatever the kernels, threads, layout and slicing.
 */
#include "backend/weights.h"
#include "base/checksum.h"
#include "support/rig.h"

TEST(every_kernel_draws_the_scalar_normals)
{
    static const size_t counts[] = {0, 1, 15, 16, 17, LS_MOST_NORMALS};
    static const float limits[] = {2, 0.05F, INFINITY}; /* the second needs many rounds */
    for (size_t isa = 0; ls_kernels_usable(isa); isa++) {
        for (size_t n = 0; n < LS_COUNT(counts) * LS_COUNT(limits); n++) {
            ls_normals job = {.count = counts[n / LS_COUNT(limits)],
                              .key = ls_random_key_for(n, LS_FOR_INITIAL_VALUES, 7),
                              .limit = limits[n % LS_COUNT(limits)]};
            for (size_t i = 0; i < job.count; i++)
                job.elements[i] = i * 0x12345678ULL;
            ls_kernels_usable(isa)->draw_normals(&job);
            for (size_t i = 0; i < job.count; i++) {
                const float wanted = ls_random_normal(job.key, job.elements[i], job.limit);
                assert_memory_equal(&job.values[i], &wanted, sizeof wanted);
            }
        }
    }
}

enum { SEED = 5, ROWS = 700 };

static ls_random_key key_of(const ls_variable_spec *variable)
{
    return ls_random_key_for(SEED, LS_FOR_INITIAL_VALUES,
                             (uint32_t)ls_hash(ls_text_of(variable->name)));
}

static void check_slice(const ls_variable_buffer *buffer, ls_partition partition, size_t slice)
{
    const ls_variable_spec *variable = buffer->variable;
    const ls_random_key key = key_of(variable);
    const float *values = read_part(buffer, 0), *mirrored = read_part(buffer->mirrors, 0);
    for (size_t i = 0; i < ls_slice_size(partition, slice) * variable->columns; i++) {
        const size_t id = ls_slice_id(partition, slice, i / variable->columns);
        const float wanted =
            0.3F * ls_random_normal(key, id * variable->columns + i % variable->columns, 2);
        REQUIRE(values[i] == wanted && mirrored[i] == wanted);
    }
}

TEST(a_value_depends_on_its_place_alone)
{
    static const size_t widths[] = {1, 5, 16, 37};
    ls_pool *pool = NULL;
    OK(ls_pool_create(3, &pool, &err));
    for (size_t n = 0; n < 2 * LS_COUNT(widths); n++) {
        ls_graph *graph = ls_graph_create(true);
        (void)ls_graph_variable(graph, "v", n % 2 ? LS_VARIABLE_TABLE : LS_VARIABLE_MATRIX, ROWS,
                                widths[n / 2], LS_INITIAL_TRUNCATED_NORMAL, 0.3F);
        ls_weights *weights = NULL;
        OK(ls_weights_create(graph, 2, NULL, &weights, &err));
        const ls_partition partitions[] = {{ROWS, 1}, {ROWS, 3}, {ROWS, 3, .by_mod = true}};
        for (size_t i = 0; i < LS_COUNT(partitions); i++) {
            const size_t slice = partitions[i].count - 1;
            ls_variable_buffer_initialize(weights->variables, partitions[i], slice, SEED,
                                          ls_kernels_usable(0), pool);
            check_slice(weights->variables, partitions[i], slice);
        }
        ls_weights_destroy(weights);
        ls_graph_destroy(graph);
    }
    ls_pool_destroy(pool);
}

TEST(the_average_starts_as_the_weights_and_the_state_as_its_rule_says)
{
    enum { COLUMNS = 21 };
    rig on = rig_create(SEED, 1);
    ls_tensor *matrix = rig_variable(&on, LS_VARIABLE_MATRIX, ROWS, COLUMNS);
    ls_tensor *filled =
        ls_graph_variable(on.graph, "filled", LS_VARIABLE_MATRIX, COLUMNS, 1, LS_INITIAL_FILLED, 4);
    ls_tensor *hidden = ls_graph_matmul(on.graph, rig_input(&on, ROWS), matrix);
    ls_settings *settings =
        SETTINGS("optimizer=adagrad", "initial_accumulator_value=0.25", "average_weights=true");
    ls_graph_train(on.graph, job_of(settings),
                   ls_graph_sum_rows(on.graph, ls_graph_matmul(on.graph, hidden, filled)));
    ls_weights *weights = rig_weights(&on);
    for (const ls_variable_buffer *each = weights->variables; each < weights->variables + 2;
         each++) {
        const ls_variable_spec *variable = each->variable;
        REQUIRE(variable->part_count == 3 && variable->serving_part == 2);
        const float *parts[] = {read_part(each, 0), read_part(each, 1), read_part(each, 2)};
        for (size_t i = 0; i < variable->rows * variable->columns; i++) {
            const float wanted =
                variable->tensor == filled ? 4 : ls_random_uniform(key_of(variable), i);
            REQUIRE(parts[0][i] == wanted && parts[1][i] == 0.25F && parts[2][i] == wanted);
        }
    }
    ls_weights_destroy(weights);
    ls_graph_destroy(on.graph);
    ls_settings_destroy(settings);
}

RUN_TESTS(CASE(every_kernel_draws_the_scalar_normals),
          CASE(the_average_starts_as_the_weights_and_the_state_as_its_rule_says),
          CASE(a_value_depends_on_its_place_alone))
