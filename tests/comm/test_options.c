#include "comm/collective/all_reduce.h"
#include "support/testing.h"

static ls_status check(const char *algorithms, bool *fixed_order)
{
    return ls_reduce_options_check(&(ls_reduce_options){algorithms}, fixed_order, &err);
}

TEST(only_the_tree_keeps_the_bits)
{
    const char *fixed[] = {NULL, "tree", "tree:4:100, tree:1:-1"};
    const char *others[] = {"ring", "rechd:2", "pscpu:1:0,tree", "pscpu/pscpu:2:100,xring:2"};
    bool fixed_order = false;
    for (size_t i = 0; i < LS_COUNT(fixed); i++)
        REQUIRE(check(fixed[i], &fixed_order) == LS_OK && fixed_order);
    for (size_t i = 0; i < LS_COUNT(others); i++)
        REQUIRE(check(others[i], &fixed_order) == LS_OK && !fixed_order);
}

TEST(a_bad_list_is_explained)
{
    const char *cases[][2] = {{"", "is not ALGORITHM"},
                              {"tree:1:5,", "is not ALGORITHM"},
                              {"tree:1:2:3", "is not ALGORITHM"},
                              {"oak", "--all-reduce: 'oak' is not an algorithm; use tree"},
                              {"xring/pscpu", "is not an algorithm"},
                              {"nccl", "sums on GPUs"},
                              {"nccl/xring:2", "sums on GPUs"},
                              {"psgpu", "sums on GPUs"},
                              {"ring:0", "shards"},
                              {"ring::5,tree", "shards"},
                              {"ring:18446744073709551617", "shards"},
                              {"ring:1:-2", "the limit in 'ring:1:-2'"},
                              {"ring:1:100", "must have no limit"},
                              {"ring,tree", "no tensor would reach 'tree'"},
                              {"ring:1:9,rechd:1:9,tree", "no tensor would reach 'rechd:1:9'"}};
    for (size_t i = 0; i < LS_COUNT(cases); i++)
        REFUSED(check(cases[i][0], NULL), LS_INVALID_ARGUMENT, cases[i][1]);
}

static bool is_subtree(size_t first, size_t count, size_t total)
{
    const size_t whole = (size_t)1 << ls_ceil_log2(count);
    return first % whole == 0 && (count == whole || first + count == total);
}

static void check_blocks(size_t first, size_t end, size_t total)
{
    ls_range blocks[LS_MOST_BLOCKS];
    const size_t count = ls_aligned_blocks((ls_range){first, end - first}, total, blocks);
    for (size_t i = 0; i < count; first += blocks[i++].count) {
        REQUIRE(blocks[i].first == first && is_subtree(first, blocks[i].count, total));
        for (size_t longer = blocks[i].count + 1; first + longer <= end; longer++)
            REQUIRE(!is_subtree(first, longer, total));
    }
    assert_int_equal(first, end);
}

TEST(blocks_are_the_largest_subtrees_that_cover_a_run)
{
    for (size_t total = 1; total <= 40; total++)
        for (size_t first = 0; first <= total; first++)
            for (size_t end = first; end <= total; end++)
                check_blocks(first, end, total);
}

RUN_TESTS(CASE(only_the_tree_keeps_the_bits), CASE(a_bad_list_is_explained),
          CASE(blocks_are_the_largest_subtrees_that_cover_a_run))
