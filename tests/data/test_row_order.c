#include "backend/arithmetic.h"
#include "data/encode/row_order.h"
#include "support/testing.h"

enum { MANY = 300007, LARGEST_BATCH = 70000 };

/* Gives the epoch's first row. */
static uint32_t expect_each_row_once(const ls_row_order *order, uint64_t epoch)
{
    static uint32_t batch[LARGEST_BATCH];
    bool *seen = scratch_memory(order->rows.count, 1);
    const size_t steps = ls_epoch_steps(order);
    size_t total = 0;
    for (uint64_t step = (epoch + 1) * steps; step-- > epoch * steps;) {
        const size_t count = ls_rows_of_step(order, step, (ls_range){0, order->batch_size}, batch);
        for (size_t i = 0; i < count; i++) {
            REQUIRE(batch[i] < order->rows.count && !seen[batch[i]]);
            seen[batch[i]] = true;
        }
        total += count;
    }
    assert_int_equal(total, order->rows.count);
    return batch[0];
}

TEST(each_epoch_takes_each_row_once_in_a_new_order)
{
    static const size_t cases[][2] = {
        {93, 8}, {MANY, 1000}, {MANY, 37}, {MANY, LARGEST_BATCH}, {5 << 16, 256}};
    for (size_t i = 0; i < LS_COUNT(cases); i++) {
        const ls_row_order order = {{NULL, cases[i][0]}, cases[i][1], 5, true};
        assert_int_not_equal(expect_each_row_once(&order, 0), expect_each_row_once(&order, 1));
    }
}

TEST(a_worker_of_many_rows_reads_long_runs_of_its_own)
{
    enum { BATCH = 256 };
    const ls_row_order order = {{NULL, MANY}, BATCH, 5, true};
    const ls_range own = ls_coord_rows((ls_replica_coord){1, 4, 0, 1}, BATCH, BATCH);
    bool *seen = scratch_memory(MANY + 1, 1);
    for (uint64_t step = 0; step < ls_gathered_rows_steps(BATCH); step++) {
        uint32_t all[BATCH], some[BATCH];
        (void)ls_rows_of_step(&order, step, (ls_range){0, BATCH}, all);
        (void)ls_rows_of_step(&order, step, own, some);
        assert_memory_equal(all + own.first, some + own.first, own.count * sizeof *all);
        for (size_t i = 0; i < own.count; i++)
            seen[some[own.first + i]] = true;
    }
    size_t runs = 0;
    for (size_t row = 0; row < MANY; row++)
        runs += seen[row] && !seen[row + 1];
    assert_in_range(runs, 50, 65);
}

TEST(a_batch_of_many_sorted_rows_is_mixed)
{
    enum { BATCH = 256 };
    const ls_row_order order = {{NULL, MANY}, BATCH, 7, true};
    for (uint64_t step = 0; step + 1 < ls_epoch_steps(&order); step++) {
        uint32_t rows[BATCH];
        (void)ls_rows_of_step(&order, step, (ls_range){0, BATCH}, rows);
        size_t early = 0;
        for (size_t i = 0; i < BATCH; i++)
            early += rows[i] < MANY / 2;
        assert_in_range(early, BATCH / 4, 3 * BATCH / 4);
    }
}

TEST(batches_bring_the_rows_of_a_query_together)
{
    enum { ROWS = 5003, BATCH = 256, LARGE = 1000, SMALL = 8 };
    uint64_t *by_query = scratch_memory(ROWS, sizeof *by_query);
    for (uint64_t row = 0; row < ROWS; row++)
        by_query[row] = (row < LARGE ? 0 : row / SMALL) << 32 | row;
    const ls_row_order order = {{NULL, ROWS}, BATCH, 5, true, by_query};
    assert_int_not_equal(expect_each_row_once(&order, 0), expect_each_row_once(&order, 1));
    size_t pairs = 0, with_large = 0;
    for (uint64_t step = 0; step < ls_epoch_steps(&order); step++) {
        uint32_t rows[BATCH], some[BATCH];
        const size_t count = ls_rows_of_step(&order, step, (ls_range){0, BATCH}, rows);
        (void)ls_rows_of_step(&order, step, (ls_range){37, 50}, some);
        assert_memory_equal(rows + 37, some + 37, 50 * sizeof *rows);
        bool has_large = false;
        for (size_t i = 0; i < count; i++) {
            has_large |= rows[i] < LARGE;
            for (size_t j = 0; j < i && rows[i] >= LARGE; j++)
                pairs += rows[i] / SMALL == rows[j] / SMALL;
        }
        with_large += has_large;
    }
    const size_t all_pairs = (ROWS - LARGE) * (SMALL - 1) / 2;
    assert_in_range(pairs, all_pairs * 9 / 10, all_pairs);
    assert_in_range(with_large, 2 * LARGE / BATCH, ls_epoch_steps(&order));
}

RUN_TESTS(CASE(batches_bring_the_rows_of_a_query_together),
          CASE(each_epoch_takes_each_row_once_in_a_new_order),
          CASE(a_worker_of_many_rows_reads_long_runs_of_its_own),
          CASE(a_batch_of_many_sorted_rows_is_mixed))
