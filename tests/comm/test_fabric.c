#include "comm/suite.h"

TEST(collectives_deliver)
{
    check_collectives(SHARED_MEMORY, 2);
    check_collectives(SHARED_MEMORY, 5);
    check_collectives(TLS, 3);
    check_collectives(MIXED, 4);
}

TEST(every_algorithm_and_packing_sums)
{
    check_every_algorithm(SHARED_MEMORY, 3);
    check_every_algorithm(TLS, 2);
    check_every_algorithm(TLS, 5);
}

TEST(the_tree_has_the_bits_of_one_process)
{
    check_tree_bits(SHARED_MEMORY, 9, 12);
    check_tree_bits(TLS, 3, 12);
    check_tree_bits(MIXED, 5, 4);
}

TEST(different_calls_are_an_error)
{
    check_mismatches(SHARED_MEMORY);
    check_mismatches(TLS);
}

TEST(leaving_is_told_to_the_others)
{
    check_leaving(SHARED_MEMORY);
    check_leaving(TLS);
}

TEST(ucx_crosses_a_trusted_network)
{
    require_ucx();
    check_collectives(UCX_TCP, 3);
    check_tree_bits(UCX_TCP, 3, 4);
}

RUN_NETWORK_TESTS(CASE(ucx_crosses_a_trusted_network), CASE(collectives_deliver),
                  CASE(every_algorithm_and_packing_sums),
                  CASE(the_tree_has_the_bits_of_one_process), CASE(different_calls_are_an_error),
                  CASE(leaving_is_told_to_the_others))
