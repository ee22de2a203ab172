#include "comm/suite.h"

TEST(collectives_deliver)
{
    check_collectives(SHARED_MEMORY, 2);
    check_collectives(SHARED_MEMORY, 5);
    check_collectives(TCP, 3);
}

TEST(every_algorithm_and_packing_sums)
{
    check_every_algorithm(SHARED_MEMORY, 3);
    check_every_algorithm(TCP, 2);
    check_every_algorithm(TCP, 5);
}

TEST(the_tree_has_the_bits_of_one_process)
{
    check_tree_bits(SHARED_MEMORY, 9, 12);
    check_tree_bits(TCP, 3, 12);
}

TEST(different_calls_are_an_error)
{
    check_mismatches(SHARED_MEMORY);
    check_mismatches(TCP);
}

TEST(leaving_is_told_to_the_others)
{
    check_leaving(SHARED_MEMORY);
    check_leaving(TCP);
}

RUN_NETWORK_TESTS(true, CASE(collectives_deliver), CASE(every_algorithm_and_packing_sums),
                  CASE(the_tree_has_the_bits_of_one_process), CASE(different_calls_are_an_error),
                  CASE(leaving_is_told_to_the_others))
