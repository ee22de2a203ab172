#include <stdio.h>
#include <unistd.h>

#include "graph/optimizer.h"
#include "lockstep/variable.h"
#include "store/checkpoint.h"
#include "store/model_dir.h"
#include "support/rig.h"

/* A table and a dense layer, after one step of Adam. */
static ls_weights *small_model(rig *on)
{
    *on = rig_create(1, 4);
    ls_tensor *x = ls_graph_embedding(on->graph, rig_ids(on, 1, 3, true), 3, 2, LS_COMBINE_SUM);
    ls_tensor *loss = ls_graph_batch_mean(on->graph, ls_graph_dense(on->graph, x, 1));
    ls_graph_minimize(on->graph, &(ls_optimizer){LS_ADAM, 0.1, .epsilon = 1e-7, .averages = true},
                      loss);
    ls_weights *weights = rig_weights(on);
    for (uint64_t step = 0; step < 2; step++)
        rig_step(on, (ls_program){.weights = weights}, NULL, step, NULL);
    return weights;
}

static ls_status save(const char *directory, const ls_weights *weights, int step, int best_step)
{
    json_t *description =
        json_pack("{si si}", "best_step", best_step, "model_step", best_step ? best_step : step);
    const ls_status status = ls_checkpoint_write(ls_checkpoint_path(directory, (uint64_t)step).text,
                                                 description, weights, &err);
    json_decref(description);
    return status;
}

static bool exists(const char *directory, uint64_t step)
{
    return access(ls_checkpoint_path(directory, step).text, F_OK) == 0;
}

TEST(every_part_comes_back)
{
    rig on;
    ls_weights *weights = small_model(&on), *restored = NULL;
    OK(save(scratch_path(""), weights, 1, 0));
    ls_tensor_file *file = NULL;
    OK(ls_open_model_file(scratch_path(""), &file, &err));
    OK(ls_weights_create(on.graph, 1, NULL, &restored, &err));
    OK(ls_checkpoint_restore(file, false, restored, &err));
    for (size_t i = 0; i < weights->count; i++) {
        const ls_variable_spec *variable = weights->variables[i].variable;
        assert_int_equal(variable->part_count, 4);
        for (size_t part = 0; part < variable->part_count; part++)
            assert_memory_equal(read_part(&weights->variables[i], part),
                                read_part(&restored->variables[i], part),
                                variable->rows * variable->columns * sizeof(float));
    }
    (void)rig_variable(&on, LS_VARIABLE_MATRIX, 1 << 30, 1 << 20);
    REFUSED(ls_checkpoint_check(file, on.graph, true, &err), LS_CONFLICT, "no tensor 'v3'");
    ls_tensor_file_close(file);
    ls_weights_destroy(restored);
    ls_weights_destroy(weights);
    ls_graph_destroy(on.graph);
}

TEST(any_changed_byte_and_any_cut_is_refused)
{
    rig on;
    ls_weights *weights = small_model(&on);
    OK(save(scratch_path(""), weights, 1, 0));
    char bytes[4096];
    FILE *whole = fopen(ls_checkpoint_path(scratch_path(""), 1).text, "rb");
    REQUIRE(whole);
    const size_t size = fread(bytes, 1, sizeof bytes, whole);
    REQUIRE(fclose(whole) == 0 && size > 0 && size < sizeof bytes);
    for (size_t at = 0; at < size; at++) {
        ls_tensor_file *file = NULL;
        REFUSED(ls_open_model_file(scratch_file("cut", bytes, at), &file, &err), LS_DAMAGED,
                "cut is damaged");
        bytes[at] = (char)(bytes[at] ^ 1 << at % 8);
        REFUSED(ls_open_model_file(scratch_file("bad", bytes, size), &file, &err), LS_DAMAGED,
                "bad is damaged");
        bytes[at] = (char)(bytes[at] ^ 1 << at % 8);
    }
    ls_weights_destroy(weights);
    ls_graph_destroy(on.graph);
}

TEST(weights_that_are_not_finite_leave_no_file)
{
    rig on;
    ls_weights *weights = small_model(&on);
    const char *directory = scratch_path("diverged");
    OK(ls_make_directories(directory, &err));
    *ls_variable_buffer_at(&weights->variables[1], 2, 0, 0) = INFINITY;
    REFUSED(save(directory, weights, 1, 0), LS_DIVERGED, "'kernel/v' is no longer finite");
    assert_int_equal(rmdir(directory), 0);
    ls_weights_destroy(weights);
    ls_graph_destroy(on.graph);
}

static void count_warning(void *count, const char *message)
{
    assert_non_null(strstr(message, "000000005.safetensors is damaged"));
    ++*(int *)count;
}

TEST(a_directory_keeps_what_its_checkpoints_point_to)
{
    rig on;
    ls_weights *weights = small_model(&on);
    const char *directory = scratch_path("deep/model");
    int warnings = 0;
    ls_model_dir held, second;
    OK(ls_model_dir_open(directory, (ls_access){0}, &held, &err));
    REFUSED(ls_model_dir_open(directory, (ls_access){0}, &second, &err), LS_CONFLICT,
            "another run");
    const char *foreign = scratch_text("deep/model/checkpoint-1.safetensors", "the user's");
    const int best_steps[] = {1, 2, 2, 2, 5, 5};
    for (int step = 1; step <= 6; step++)
        OK(save(directory, weights, step, best_steps[step - 1]));
    OK(ls_model_dir_prune(&held, 3, &err));
    for (uint64_t step = 1; step <= 6; step++)
        assert_int_equal(exists(directory, step), step != 1 && step != 3);
    assert_int_equal(access(foreign, F_OK), 0);

    /* Step 6 is whole, though its best weights are not. */
    REQUIRE(truncate(ls_checkpoint_path(directory, 5).text, 100) == 0);
    ls_tensor_file *file = NULL;
    REFUSED(ls_open_model_file(directory, &file, &err), LS_DAMAGED, "000000005");
    OK(ls_model_dir_resume(&held, count_warning, &warnings, &file, &err));
    assert_string_equal(file->path, ls_checkpoint_path(directory, 6).text);
    assert_int_equal(warnings, 1);
    assert_true(ls_report_number(ls_report_view(file->description), "best_step") == 0);
    assert_true(ls_report_number(ls_report_view(file->description), "model_step") == 6);
    ls_tensor_file_close(file);
    ls_model_dir_close(&held);
    ls_weights_destroy(weights);
    ls_graph_destroy(on.graph);
}

TEST(saved_variables_replace_only_saved_variables)
{
    ls_strategy *strategy = NULL;
    ls_variable *variable = NULL;
    ls_array *one = ls_array_create(1, 1, &(float){1});
    OK(ls_strategy_create(NULL, &strategy, &err));
    OK(ls_strategy_create_variable(strategy, "v", one, LS_SYNC_ON_WRITE, LS_AGGREGATE_NONE,
                                   &variable, &err));
    for (uint64_t step = 0; step < 2; step++)
        OK(ls_strategy_save(strategy, scratch_path("variables"), step, &err));
    REFUSED(ls_strategy_save(strategy, scratch_text("rows.csv", "x,y\n"), 0, &err),
            LS_INVALID_ARGUMENT, "not a file of saved variables");
    ls_strategy_destroy(strategy);
    ls_array_destroy(one);
}

RUN_TESTS(CASE(saved_variables_replace_only_saved_variables), CASE(every_part_comes_back),
          CASE(any_changed_byte_and_any_cut_is_refused),
          CASE(weights_that_are_not_finite_leave_no_file),
          CASE(a_directory_keeps_what_its_checkpoints_point_to))
