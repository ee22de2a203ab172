#include "comm/collective/all_reduce.h"
#include "comm/collective/small_collectives.h"
#include "comm/suite.h"
#include <pthread.h>

static const size_t sizes[] = {1, 2, 3, 5, 9};

TEST(collectives_deliver)
{
    for (size_t i = 0; i < LS_COUNT(sizes); i++)
        check_collectives(THREADS, sizes[i]);
}

TEST(every_algorithm_and_packing_sums)
{
    for (size_t i = 0; i < LS_COUNT(sizes); i++)
        check_every_algorithm(THREADS, sizes[i]);
}

TEST(the_tree_has_the_bits_of_one_process)
{
    for (size_t i = 0; i < LS_COUNT(sizes); i++)
        check_tree_bits(THREADS, sizes[i], 40);
}

TEST(different_calls_are_an_error)
{
    check_mismatches(THREADS);
}

TEST(leaving_is_told_to_the_others)
{
    check_leaving(THREADS);
}

TEST(a_wait_has_a_deadline)
{
    ls_comm *comms[2];
    OK(ls_comm_create_local(2, 0.05, comms, &err));
    REFUSED(ls_comm_barrier(comms[0], &err), LS_IO_ERROR, "rank 0 has waited 0.05 s for rank 1");
    REFUSED(ls_comm_barrier(comms[1], &err), LS_IO_ERROR, "rank 0 has waited");
    ls_comm_leave(comms[0], NULL);
    ls_comm_leave(comms[1], NULL);
}

static void *agree_as_leader(void *comm)
{
    (void)ls_comm_agree(comm, json_pack("{si}", "the count of --eval rows", 1), NULL);
    return NULL;
}

TEST(a_disagreement_marks_its_option)
{
    ls_comm *comms[2];
    pthread_t leader;
    OK(ls_comm_create_local(2, 600, comms, &err));
    REQUIRE(pthread_create(&leader, NULL, agree_as_leader, comms[0]) == 0);
    REFUSED(ls_comm_agree(comms[1], json_pack("{si}", "the count of --eval rows", 2), &err),
            LS_CONFLICT, "the count of --eval rows is 2 on rank 1, and 1 on rank 0");
    FIELD(LS_ERROR_OPTION, "eval");
    ls_comm_leave(comms[1], &err);
    REQUIRE(pthread_join(leader, NULL) == 0);
    ls_comm_leave(comms[0], NULL);
}

/* One thread plays both ranks, so any wait would be for ever. */
TEST(advancing_sums_the_ready_tensors_and_never_waits)
{
    const size_t lengths[] = {1 << 20, 1 << 20};
    const ls_range runs[] = {{0, 1}, {1, 1}};
    ls_comm *comms[2];
    ls_all_reduce *reduces[2];
    OK(ls_comm_create_local(2, 1, comms, &err));
    for (size_t rank = 0; rank < 2; rank++) {
        OK(ls_all_reduce_create(comms[rank], &(ls_reduce_options){"tree"}, lengths, 2, runs,
                                &reduces[rank], &err));
        OK(ls_all_reduce_begin(reduces[rank], 2, &err));
        for (size_t tensor = 0; tensor < 2; tensor++)
            ls_all_reduce_input(reduces[rank], tensor, 0)[lengths[tensor] - 1] = 1;
    }
    for (size_t ready = 1; ready <= 2; ready++) {
        for (size_t turn = 0; turn < 100; turn++)
            OK(ls_all_reduce_advance(reduces[turn % 2], ready, &err));
        CLOSE(ls_all_reduce_output(reduces[0], 0)[lengths[0] - 1], 2, 0);
        CLOSE(ls_all_reduce_output(reduces[0], 1)[lengths[1] - 1], ready, 0);
    }
    for (size_t rank = 0; rank < 2; rank++) {
        OK(ls_all_reduce_finish(reduces[rank], &err));
        /* Half as terms and half as totals, and the call's signature. */
        assert_int_equal(ls_comm_bytes_sent(comms[rank]), (8 << 20) + 48);
        ls_all_reduce_destroy(reduces[rank]);
        ls_comm_leave(comms[rank], NULL);
    }
}

TEST(a_communicator_of_one_needs_no_network)
{
    const ls_member alone = {"localhost", 0, "/job:localhost/task:0"};
    const ls_reduce_options tree = {"tree"};
    ls_comm *comm = NULL;
    ls_all_reduce *reduce = NULL;
    REFUSED(ls_comm_join(NULL, &alone, 1, 1, &comm, &err), LS_INVALID_ARGUMENT, "no rank 1");
    OK(ls_comm_join(NULL, &alone, 1, 0, &comm, &err));
    assert_string_equal(ls_comm_name(comm, 0), alone.name);
    OK(ls_comm_barrier(comm, &err));
    REFUSED(ls_all_reduce_create(comm, &tree, &(size_t){5}, 1, &(ls_range){1, 3}, &reduce, &err),
            LS_INVALID_ARGUMENT, "grains of rank 0");
    OK(ls_all_reduce_create(comm, &tree, &(size_t){5}, 1, &(ls_range){0, 3}, &reduce, &err));
    OK(ls_all_reduce_begin(reduce, 2, &err));
    ls_all_reduce_input(reduce, 0, 0)[4] = 7;
    OK(ls_all_reduce_advance(reduce, 1, &err));
    OK(ls_all_reduce_finish(reduce, &err));
    CLOSE(ls_all_reduce_output(reduce, 0)[4], 7, 0);
    REFUSED(ls_all_reduce_begin(reduce, 4, &err), LS_INVALID_ARGUMENT, "more than it planned");
    ls_comm_leave(comm, NULL);
    ls_all_reduce_destroy(reduce);
}

RUN_TESTS(CASE(collectives_deliver), CASE(every_algorithm_and_packing_sums),
          CASE(the_tree_has_the_bits_of_one_process), CASE(different_calls_are_an_error),
          CASE(leaving_is_told_to_the_others), CASE(a_wait_has_a_deadline),
          CASE(a_disagreement_marks_its_option),
          CASE(advancing_sums_the_ready_tensors_and_never_waits),
          CASE(a_communicator_of_one_needs_no_network))
