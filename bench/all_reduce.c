/* Times the fixed-order all-reduce beside MPI_Allreduce: mpirun -np 2 bench_all_reduce [SPEC]
 *
 * Both sum in place, values that were written just before. They take turns, so that a busy machine
 * slows both alike, and a round lasts as long as its slowest rank. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/os/clock.h"
#include "comm/collective/all_reduce.h"

enum { MOST_RANKS = 64, ROUNDS = 301, NAME_SIZE = 32 };

static ls_error err;

static void check(ls_status status)
{
    if (status == LS_OK) return;
    (void)fprintf(stderr, "%s\n", err.message);
    (void)MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

/* On one host, with MPI only to pass the leader's port around. */
static ls_comm *join(size_t rank, size_t size, ls_endpoint **endpoint)
{
    static char names[MOST_RANKS][NAME_SIZE], port[NAME_SIZE] = "0";
    ls_member members[MOST_RANKS] = {0};
    for (size_t i = 0; i < size; i++) {
        (void)snprintf(names[i], NAME_SIZE, "/job:worker/task:%zu", i);
        members[i] = (ls_member){"worker", i, names[i], "127.0.0.1", port};
    }
    check(ls_endpoint_open(&members[rank], members, 60, endpoint, &err));
    (void)snprintf(port, sizeof port, "%u", ls_endpoint_port(*endpoint));
    (void)MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
    ls_comm *comm = NULL;
    check(ls_comm_join(*endpoint, members, size, rank, &comm, &err));
    return comm;
}

/* Through MPI if `reduce` is NULL. */
static double time_round(const ls_comm *comm, ls_all_reduce *reduce, float *values, size_t count)
{
    const size_t size = ls_comm_size(comm);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(i % 1024);
    (void)MPI_Barrier(MPI_COMM_WORLD);
    const double start = ls_now();
    if (reduce) {
        check(ls_all_reduce_begin(reduce, size, &err));
        check(ls_all_reduce_finish(reduce, &err));
    } else {
        (void)MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    }
    double seconds = ls_now() - start;
    (void)MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    for (size_t i = 0; i < count; i++)
        if (values[i] != (float)(i % 1024 * size)) check(ls_fail(&err, LS_BAD_DATA, "a wrong sum"));
    return seconds;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void compare(ls_comm *comm, const char *algorithms, size_t bytes)
{
    const size_t count = bytes / sizeof(float);
    ls_range runs[MOST_RANKS];
    for (size_t rank = 0; rank < ls_comm_size(comm); rank++)
        runs[rank] = (ls_range){rank, 1};
    ls_all_reduce *reduce = NULL;
    check(ls_all_reduce_create(comm, &(ls_reduce_options){algorithms}, &count, 1, runs, &reduce,
                               &err));
    /* The same memory serves both, so that neither has better pages. */
    float *values = ls_all_reduce_input(reduce, 0, 0);
    double ours[ROUNDS], theirs[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        ours[round] = 1e3 * time_round(comm, reduce, values, count);
        theirs[round] = 1e3 * time_round(comm, NULL, values, count);
    }
    ls_all_reduce_destroy(reduce);
    qsort(ours, ROUNDS, sizeof *ours, by_value);
    qsort(theirs, ROUNDS, sizeof *theirs, by_value);
    if (ls_comm_rank(comm) > 0) return;
    const size_t middle = ROUNDS / 2;
    printf("%6zu KiB %9.3f %9.3f %6.2f %12.3f %9.3f %6.2f\n", bytes >> 10, ours[0], theirs[0],
           ours[0] / theirs[0], ours[middle], theirs[middle], ours[middle] / theirs[middle]);
}

int main(int argc, char **argv)
{
    int rank = 0, size = 0;
    (void)MPI_Init(&argc, &argv);
    (void)MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    (void)MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size < 2 || size > MOST_RANKS)
        check(ls_fail(&err, LS_INVALID_ARGUMENT, "run this under mpirun, with 2 to %d ranks",
                      MOST_RANKS));
    const char *algorithms = argc > 1 ? argv[1] : "tree";
    ls_endpoint *endpoint = NULL;
    ls_comm *comm = join((size_t)rank, (size_t)size, &endpoint);
    if (rank == 0) {
        printf("%s on %d ranks; milliseconds, the best and the median of %d rounds\n", algorithms,
               size, ROUNDS);
        printf("%10s %9s %9s %6s %12s %9s %6s\n", "size", "best", "MPI", "ratio", "median", "MPI",
               "ratio");
    }
    const size_t sizes[] = {256 << 10, 2 << 20, 12 << 20};
    for (size_t i = 0; i < LS_COUNT(sizes); i++)
        compare(comm, algorithms, sizes[i]);
    ls_comm_leave(comm, NULL);
    ls_endpoint_close(endpoint);
    (void)MPI_Finalize();
    return 0;
}
