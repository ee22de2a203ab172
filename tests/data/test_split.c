#include "data/holdout/row_groups.h"
#include "support/testing.h"

typedef ls_row_key key_maker(size_t row);

static ls_split draw(size_t rows, double fraction, ls_split_plan plan, key_maker *key_of)
{
    ls_examples keys = {.record_size = sizeof(ls_row_key)};
    OK(ls_examples_allocate(&keys, rows, &err));
    for (size_t row = 0; row < rows; row++) {
        const ls_row_key key = key_of(row);
        memcpy(keys.records + row * sizeof key, &key, sizeof key);
    }
    const size_t wanted = ls_rows_to_hold(rows, fraction);
    ls_row_groups groups;
    ls_split split;
    OK(ls_row_groups_find(&keys, &plan, 5, wanted, &groups, &err));
    OK(ls_split_draw(&keys, &groups, wanted, &split, &err));
    ls_buffer_release(&groups.list);
    ls_examples_release(&keys);
    return split;
}

/* Threes of rows are a group and a day, and one row in fifty has the rare class. */
static ls_row_key usual_key(size_t row)
{
    const size_t three = row / 3;
    return (ls_row_key){.group = three, .label = row % 50 == 7, .time = (double)three};
}

static size_t count_rare(const ls_split *split)
{
    size_t count = 0;
    for (size_t i = 0; i < split->count; i++)
        count += usual_key(split->held[i]).label;
    return count;
}

static void expect_whole_threes(const ls_split *split)
{
    assert_int_equal(split->count % 3, 0);
    for (size_t i = 0; i < split->count; i++)
        assert_int_equal(split->held[i], (size_t)split->held[i - i % 3] / 3 * 3 + i % 3);
}

/* More than a sample of groups holds. */
enum { MANY = 900000 };

TEST(a_split_holds_out_its_share)
{
    static const double cases[][3] = {{103, 0.1, 10}, {2, 0.001, 1}, {5, 0.999, 4}};
    for (size_t i = 0; i < LS_COUNT(cases); i++) {
        ls_split split = draw((size_t)cases[i][0], cases[i][1], (ls_split_plan){0}, usual_key);
        assert_int_equal(split.count, (size_t)cases[i][2]);
        ls_split_release(&split);
    }
    assert_int_equal(ls_rows_to_hold(1, 0.5), 0);
    assert_int_equal(ls_rows_to_hold(9, 0), 0);
}

/* Runs of format 1 resume only if this holds. */
TEST(with_no_plan_the_rows_are_the_first_of_a_permutation)
{
    ls_split split = draw(MANY, 0.01, (ls_split_plan){0}, usual_key);
    const ls_permutation order =
        ls_permutation_draw(ls_random_key_for(5, LS_FOR_VALIDATION_SPLIT, 0), 0, MANY);
    assert_int_equal(split.count, MANY / 100);
    for (size_t i = 0; i < split.count; i++)
        assert_true(ls_permutation_at(&order, split.held[i]) < split.count);
    ls_split_release(&split);
}

TEST(each_class_gives_its_share_and_at_least_one_row)
{
    static const size_t cases[][2] = {{1000, 2}, {100, 1}, {50, 0}};
    for (size_t i = 0; i < LS_COUNT(cases); i++) {
        ls_split split = draw(cases[i][0], 0.1, (ls_split_plan){.stratify = "y"}, usual_key);
        assert_int_equal(split.count, cases[i][0] / 10);
        assert_int_equal(count_rare(&split), cases[i][1]);
        ls_split_release(&split);
    }
}

TEST(groups_stay_whole_among_few_rows_and_many)
{
    static const size_t sizes[] = {3000, MANY};
    for (size_t i = 0; i < LS_COUNT(sizes); i++) {
        const size_t rows = sizes[i];
        ls_split split = draw(rows, 0.1, (ls_split_plan){.stratify = "y", .group = "g"}, usual_key);
        assert_int_equal(split.count, rows / 10);
        expect_whole_threes(&split);
        assert_in_range(count_rare(&split), rows / 520, rows / 480);
        ls_split_release(&split);
    }
}

TEST(by_time_the_latest_are_held_out_with_all_that_share_their_time)
{
    static const size_t sizes[] = {993, MANY};
    for (size_t i = 0; i < LS_COUNT(sizes); i++) {
        ls_split split = draw(sizes[i], 0.1, (ls_split_plan){.time = "t"}, usual_key);
        assert_int_equal(split.count, sizes[i] / 30 * 3);
        assert_int_equal(split.held[0], sizes[i] - split.count);
        ls_split_release(&split);
    }
}

RUN_TESTS(CASE(a_split_holds_out_its_share),
          CASE(with_no_plan_the_rows_are_the_first_of_a_permutation),
          CASE(each_class_gives_its_share_and_at_least_one_row),
          CASE(groups_stay_whole_among_few_rows_and_many),
          CASE(by_time_the_latest_are_held_out_with_all_that_share_their_time))
