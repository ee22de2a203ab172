/* Encoding a block of numbers gives the bits of encoding each by itself. */
#include "data/encode/single_numbers.h"
#include "data/load/data.h"
#include "support/testing.h"

enum { ROWS = 500, MOST_WIDTH = 32 };

/* Rising, and on a grid that the values often hit. */
static json_t *numbers(dice *from, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0, at = 0; i < count; i++)
        list = ls_json_push(list, json_real((double)(at += 1 + roll(from, 3)) / 8 - 2));
    return list;
}

static json_t *random_column(dice *from)
{
    const size_t knots = roll(from, 4) ? 2 + roll(from, 20) : 0, ramps = roll(from, 19);
    json_t *column = json_pack("{ss ss sb sf}", "type", "numeric", "key", "x", "missing_flag",
                               (int)roll(from, 2), "default_value", 0.25);
    if (ramps > 0) {
        column = ls_json_put(column, "ramp_edges", numbers(from, ramps + 1));
        column = ls_json_put(column, "ramp_centers", numbers(from, ramps));
    }
    if (knots == 0)
        return ls_json_put(ls_json_put(column, "mean", json_real(0.3)), "clip", json_real(2));
    json_t *points = numbers(from, knots);
    const double first = json_real_value(json_array_get(points, 0)),
                 last = json_real_value(json_array_get(points, knots - 1));
    column = ls_json_put(ls_json_put(column, "knots", points), "scores", numbers(from, knots));
    if (roll(from, 2)) return column;
    return ls_json_put(column, "trend", json_pack("[ffff]", first - 1, last, first, last + 1));
}

TEST(a_block_has_the_bits_of_its_rows)
{
    dice from = {1, 0};
    double values[ROWS];
    for (size_t row = 0; row < ROWS; row++)
        values[row] = row % 11 == 0 ? (double)NAN
                      : row % 2     ? (double)roll(&from, 64) / 8 - 3
                                    : 5 * (double)roll_float(&from);
    ls_data *data = ls_data_create();
    ls_data_add_doubles(data, "x", values, ROWS, 1);
    for (size_t trial = 0; trial < 300; trial++) {
        json_t *column = random_column(&from);
        ls_table *table = &data->memory;
        ls_transform transform;
        ls_bound_transform bound;
        OK(ls_transform_parse(column, &table->arena, &transform, &err));
        OK(ls_transform_bind(table, &transform, (ls_bind_options){0}, &table->arena, &bound, &err));
        REQUIRE(ls_has_single_numbers(&bound));
        static float got[ROWS][MOST_WIDTH], wanted[ROWS][MOST_WIDTH];
        ls_range rows = {trial, ROWS - trial};
        OK(ls_encode_single_numbers(&bound, &rows, (char *)got[trial], sizeof *got, &err));
        for (size_t row = trial; row < ROWS; row++)
            OK(ls_bound_transform_encode(&bound, row, wanted[row], 0, &err));
        assert_memory_equal(got, wanted, sizeof got);
        ls_transform_release(&transform);
        json_decref(column);
    }
    ls_data_destroy(data);
}

RUN_TESTS(CASE(a_block_has_the_bits_of_its_rows))
