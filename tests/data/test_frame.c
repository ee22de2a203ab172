/* Frames of borrowed numbers, and the progress of calls that read them. */
#include <math.h>
#include <stdatomic.h>

#include "data/load/loading.h"
#include "data/table/text_cells.h"
#include "support/cells.h"
#include "support/sample.h"

static ls_data *one_column(ls_number_type type, const void *values, size_t rows, ptrdiff_t stride)
{
    ls_data *data = ls_data_create();
    ls_data_borrow_numbers(data, "a", type, values, rows, 1, stride);
    return data;
}

static void spell_cells(void)
{
    ls_column *column = ls_table_column_at(&loaded, 0);
    if (column->type == LS_CELL_DOUBLE) REQUIRE(ls_column_store_words(column));
}

#define READS(data, wanted) (OK(load_data(data, NULL)), spell_cells(), CELLS("a", wanted))

TEST(numbers_of_each_type_keep_their_digits)
{
    READS(one_column(LS_NUMBER_INT8, (int8_t[]){-128, 127}, 2, 1), "-128,127");
    READS(one_column(LS_NUMBER_UINT16, (uint16_t[]){65535, 9, 1}, 2, 4), "65535,1");
    READS(one_column(LS_NUMBER_INT32, (int32_t[]){1, 2, 3} + 2, 3, -4), "3,2,1");
    READS(one_column(LS_NUMBER_FLOAT32, (float[]){0.1F, NAN, -0.0F}, 3, 4), "0.1,,0");
    READS(one_column(LS_NUMBER_FLOAT64, (double[]){2.5}, 2, 0), "2.5,2.5");
    READS(one_column(LS_NUMBER_INT64, (int64_t[]){-9007199254740993, 7}, 2, 8),
          "-9007199254740993,7");
    READS(one_column(LS_NUMBER_UINT64, (uint64_t[]){UINT64_MAX}, 1, 8), "18446744073709551615");
}

static ls_data *sparse(const int32_t *positions, size_t count)
{
    static const double values[] = {1.5, -2};
    ls_data *data = ls_data_create();
    ls_data_borrow_sparse(data, "a", LS_NUMBER_FLOAT64, values, positions, count, 4);
    return data;
}

TEST(a_sparse_column_has_zeros_elsewhere)
{
    READS(sparse((int32_t[]){1, 3}, 2), "0,1.5,0,-2");
    READS(sparse(NULL, 0), "0,0,0,0");
    REFUSED(load_data(sparse((int32_t[]){1, 1}, 2), NULL), LS_INVALID_ARGUMENT, "do not rise");
    REFUSED(load_data(sparse((int32_t[]){1, 4}, 2), NULL), LS_INVALID_ARGUMENT, "outside its rows");
    REFUSED(load_data(sparse((int32_t[]){-1, 2}, 2), NULL), LS_INVALID_ARGUMENT, "outside");
}

TEST(columns_that_do_not_belong_together_are_refused)
{
    static const double values[] = {1, 2, 3};
    ls_data *data = one_column(LS_NUMBER_FLOAT64, values, 3, 8);
    ls_data_borrow_numbers(data, "b", LS_NUMBER_FLOAT64, values, 2, 1, 8);
    REFUSED(load_data(data, NULL), LS_BAD_DATA, "'b' has 2 rows, and the rest of the data has 3");
    data = one_column(LS_NUMBER_FLOAT64, values, 3, 8);
    ls_data_borrow_numbers(data, " a", LS_NUMBER_FLOAT64, values, 3, 1, 8);
    REFUSED(load_data(data, NULL), LS_BAD_DATA, "two columns are named 'a'");
    data = one_column(LS_NUMBER_FLOAT64, values, 3, 8);
    ls_data_add_doubles(data, "b", values, 3, 1);
    REFUSED(load_data(data, NULL), LS_INVALID_ARGUMENT, "only one of them");
    REFUSED(load_data(one_column((ls_number_type)10, values, 3, 8), NULL), LS_INVALID_ARGUMENT,
            "unknown type");
}

/* Enough for several chunks. The label is the last column. */
enum { ROWS = 60000, COLUMNS = 40 };

static const double *matrix(void)
{
    static double *values;
    if (values) return values;
    values = scratch_memory((size_t)ROWS * COLUMNS, sizeof *values);
    dice from = {5, 0};
    for (double *row = values; row < values + (size_t)ROWS * COLUMNS; row += COLUMNS) {
        for (size_t i = 0; i < COLUMNS - 1; i++)
            row[i] = (double)roll(&from, i % 2 ? 7 : 100000) / 4;
        row[COLUMNS - 1] = row[1] > 0.7;
    }
    return values;
}

static ls_data *frame(bool borrowed)
{
    ls_data *data = ls_data_create();
    double *copy = scratch_memory(ROWS, sizeof *copy);
    for (size_t i = 0; i < COLUMNS; i++) {
        char name[8] = "y";
        if (i < COLUMNS - 1) (void)snprintf(name, sizeof name, "x%zu", i);
        for (size_t row = 0; row < ROWS; row++)
            copy[row] = matrix()[row * COLUMNS + i];
        if (borrowed)
            ls_data_borrow_numbers(data, name, LS_NUMBER_FLOAT64, matrix() + i, ROWS, 1,
                                   COLUMNS * sizeof(double));
        else
            ls_data_add_doubles(data, name, copy, ROWS, 1);
    }
    return data;
}

TEST(chunks_hold_no_copy_of_borrowed_numbers)
{
    ls_data *data = frame(true);
    ls_chunks chunks;
    OK(ls_load_chunks(data, (ls_row_filter){.options = &job_of(NULL)->data}, &chunks, &err));
    assert_true(chunks.count > 1);
    for (size_t i = 0; i < chunks.count; i++)
        assert_int_equal(ls_table_column_count((ls_table *)chunks.held.data + i), 0);
    ls_chunks_release(&chunks);
    ls_data_destroy(data);
}

static ls_settings *briefly(void)
{
    return SETTINGS("steps=3", "hidden_units=4", "numeric_encoding=standard");
}

TEST(borrowed_and_copied_columns_give_one_model)
{
    ls_report *reports[2];
    for (size_t i = 0; i < 2; i++) {
        ls_data *data = frame(i);
        OK(train_sample(briefly(), scratch_path(i ? "borrowed" : "copied"), data, &reports[i]));
        ls_data_destroy(data);
    }
    assert_string_equal(ls_report_text(reports[0], "weights_digest"),
                        ls_report_text(reports[1], "weights_digest"));
    ls_report_destroy(reports[0]);
    ls_report_destroy(reports[1]);
}

typedef struct watcher {
    int cancelled_stage; /* or -1 */
    atomic_size_t calls[LS_STAGE_SCORING + 1];
    atomic_bool too_many;
    uint64_t scored;
} watcher;

static bool watch(void *context, ls_stage stage, uint64_t rows, uint64_t total)
{
    watcher *seen = context;
    seen->calls[stage]++;
    if (stage == LS_STAGE_SCORING && total == ROWS) seen->scored = rows;
    if (rows > ROWS || (total != 0 && total != ROWS)) seen->too_many = true;
    return (int)stage != seen->cancelled_stage;
}

TEST(each_stage_reports_its_progress_and_can_be_cancelled)
{
    ls_data *data = frame(true);
    for (int stage = LS_STAGE_READING; stage <= LS_STAGE_ENCODING; stage++) {
        ls_data_set_progress_fn(data, watch, &(watcher){.cancelled_stage = stage});
        REFUSED(train_sample(briefly(), scratch_path("watched"), data, NULL), LS_INTERRUPTED,
                "cancelled");
    }
    ls_data_set_progress_fn(data, NULL, NULL);
    OK(train_sample(briefly(), scratch_path("watched"), data, NULL));
    ls_model *model = NULL;
    ls_predictions *predictions = NULL;
    OK(ls_model_load(scratch_path("watched"), NULL, &model, &err));
    watcher seen = {.cancelled_stage = LS_STAGE_SCORING};
    ls_data_set_progress_fn(data, watch, &seen);
    REFUSED(ls_model_predict(model, data, &predictions, &err), LS_INTERRUPTED, "cancelled");
    assert_null(predictions);

    seen = (watcher){.cancelled_stage = -1};
    OK(ls_model_predict(model, data, &predictions, &err));
    /* Predicting does all its stages at once, so one bar can follow it to the end. */
    assert_true(seen.calls[LS_STAGE_READING] == 0 && seen.calls[LS_STAGE_ENCODING] == 0 &&
                seen.calls[LS_STAGE_SCORING] > 1 && seen.scored == ROWS && !seen.too_many);
    OK(ls_model_evaluate(model, data, NULL, &err));
    assert_true(seen.calls[LS_STAGE_READING] > 1 && seen.calls[LS_STAGE_ENCODING] > 1 &&
                !seen.too_many);
    ls_predictions_destroy(predictions);
    ls_model_destroy(model);
    ls_data_destroy(data);
}

RUN_TESTS(CASE(numbers_of_each_type_keep_their_digits), CASE(a_sparse_column_has_zeros_elsewhere),
          CASE(columns_that_do_not_belong_together_are_refused),
          CASE(chunks_hold_no_copy_of_borrowed_numbers),
          CASE(borrowed_and_copied_columns_give_one_model),
          CASE(each_stage_reports_its_progress_and_can_be_cancelled))
