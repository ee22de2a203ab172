/* Gives every task the others' table gradients, or those of the rows that it owns: one sum for each
 * distinct id of each aligned block. It is planned once, and a round allocates nothing. */
#ifndef LS_COMM_COLLECTIVE_SPARSE_EXCHANGE_H
#define LS_COMM_COLLECTIVE_SPARSE_EXCHANGE_H

#include "comm/collective/all_reduce.h"

typedef struct ls_sparse_table {
    size_t rows, width;
    size_t ids_per_row; /* of the batch, at most */
    bool sharded; /* each task owns a run of the rows, as in base/partition.h. All tables agree. */
} ls_sparse_table;

/* Some of one table's sums for one block. `count` ids follow it, and then as many rows of floats. A
 * whole vector may be read from any of those floats. */
typedef struct ls_sparse_piece {
    uint32_t table, block; /* the block is one of its sender's */
    uint32_t count;
    uint32_t next; /* the receiver's own: bytes back to the previous piece of the same kind, or 0 */
    int32_t ids[];
} ls_sparse_piece;

static inline float *ls_sparse_sums(ls_sparse_piece *piece)
{
    return (void *)(piece->ids + piece->count);
}

typedef struct ls_sparse_exchange ls_sparse_exchange;

/* `runs` are as for an all-reduce. */
ls_status ls_sparse_exchange_create(ls_comm *comm, const ls_sparse_table *tables, size_t count,
                                    const ls_range *runs, size_t grain_rows,
                                    ls_sparse_exchange **out, ls_error *err);
void ls_sparse_exchange_destroy(ls_sparse_exchange *exchange);

/* Room for a piece, of at least one id, for the caller to fill. Any thread may call it. */
ls_sparse_piece *ls_sparse_exchange_add(ls_sparse_exchange *exchange, size_t table, size_t block,
                                        size_t count);

/* Sends what was added since the last round, and checks every length and id that arrives. */
ls_status ls_sparse_exchange_run(ls_sparse_exchange *exchange, ls_error *err);

/* Every task's blocks, in the order of their grains. */
size_t ls_sparse_block_count(const ls_sparse_exchange *exchange);
size_t ls_sparse_block_grain(const ls_sparse_exchange *exchange, size_t block);

/* A table's pieces for one of those blocks, up to a NULL. They last until more are added. */
ls_sparse_piece *ls_sparse_first(const ls_sparse_exchange *exchange, size_t table, size_t block);

static inline ls_sparse_piece *ls_sparse_next(ls_sparse_piece *piece)
{
    return piece->next ? (void *)((char *)piece - piece->next) : NULL;
}

#endif
