#include "comm/collective/sparse_exchange.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/partition.h"
#include "base/wire.h"

/* What arrived for one table and block. */
typedef struct inbox {
    ls_sparse_piece *last;
    size_t ids;
} inbox;

struct ls_sparse_exchange {
    ls_comm *comm;
    size_t size, rank; /* the communicator's */
    ls_sparse_table *tables;
    size_t table_count, grain_rows;
    ls_range *blocks;
    size_t *first_blocks;   /* by rank, and then the count of all */
    inbox *inboxes;         /* by table, then by block */
    ls_buffer *messages;    /* by rank */
    ls_buffer *outgoing;    /* by owner; NULL unless the tables are sharded */
    ls_sparse_piece **cuts; /* by owner: its share of the piece in hand */
    uint32_t *counts;       /* likewise */
    size_t most;
    atomic_size_t added; /* bytes */
    ls_arena arena;
};

static size_t piece_size(const ls_sparse_table *table, size_t count)
{
    return sizeof(ls_sparse_piece) + count * (1 + table->width) * sizeof(float);
}

static ls_status plan_routes(ls_sparse_exchange *exchange, ls_error *err)
{
    exchange->outgoing = LS_NEW(&exchange->arena, ls_buffer, exchange->size);
    exchange->cuts = LS_NEW(&exchange->arena, ls_sparse_piece *, exchange->size);
    exchange->counts = LS_NEW(&exchange->arena, uint32_t, exchange->size);
    LS_TRY(ls_arena_check(&exchange->arena, err));
    for (size_t rank = 0; rank < exchange->size; rank++)
        if (!ls_buffer_reserve(&exchange->outgoing[rank], exchange->most + LS_CACHE_LINE))
            return ls_fail_memory(err);
    return LS_OK;
}

static ls_status plan(ls_sparse_exchange *exchange, const ls_sparse_table *tables,
                      const ls_range *runs, ls_error *err)
{
    ls_arena *arena = &exchange->arena;
    const size_t size = exchange->size, grains = runs[size - 1].first + runs[size - 1].count;
    exchange->tables = LS_NEW(arena, ls_sparse_table, exchange->table_count);
    exchange->blocks = LS_NEW(arena, ls_range, grains + LS_MOST_BLOCKS);
    exchange->first_blocks = LS_NEW(arena, size_t, size + 1);
    exchange->messages = LS_NEW(arena, ls_buffer, size);
    LS_TRY(ls_arena_check(arena, err));
    size_t row_size = 0; /* if each id had a piece of its own */
    for (size_t i = 0; i < exchange->table_count; i++) {
        exchange->tables[i] = tables[i];
        row_size += tables[i].ids_per_row * piece_size(&tables[i], 1);
    }
    for (size_t rank = 0; rank < size; rank++) {
        const size_t first = exchange->first_blocks[rank];
        exchange->first_blocks[rank + 1] =
            first + ls_aligned_blocks(runs[rank], grains, exchange->blocks + first);
        exchange->most = ls_max(exchange->most, runs[rank].count * exchange->grain_rows * row_size);
    }
    if (exchange->most > UINT32_MAX)
        return ls_fail(err, LS_UNSUPPORTED,
                       "a worker's table gradients could exceed 4 GiB a step; lower --batch-size");
    for (size_t rank = 0; rank < size; rank++)
        if (!ls_buffer_reserve(&exchange->messages[rank], exchange->most + LS_CACHE_LINE))
            return ls_fail_memory(err);
    if (tables->sharded) LS_TRY(plan_routes(exchange, err));
    exchange->inboxes = LS_NEW(arena, inbox, exchange->table_count * exchange->first_blocks[size]);
    return ls_arena_check(arena, err);
}

ls_status ls_sparse_exchange_create(ls_comm *comm, const ls_sparse_table *tables, size_t count,
                                    const ls_range *runs, size_t grain_rows,
                                    ls_sparse_exchange **out, ls_error *err)
{
    *out = calloc(1, sizeof **out);
    if (!*out) return ls_fail_memory(err);
    **out = (ls_sparse_exchange){.comm = comm,
                                 .size = ls_comm_size(comm),
                                 .rank = ls_comm_rank(comm),
                                 .table_count = count,
                                 .grain_rows = grain_rows};
    const ls_status status = plan(*out, tables, runs, err);
    if (status == LS_OK) return LS_OK;
    ls_sparse_exchange_destroy(*out);
    *out = NULL;
    return status;
}

void ls_sparse_exchange_destroy(ls_sparse_exchange *exchange)
{
    if (!exchange) return;
    for (size_t rank = 0; exchange->messages && rank < exchange->size; rank++)
        ls_buffer_release(&exchange->messages[rank]);
    for (size_t rank = 0; exchange->outgoing && rank < exchange->size; rank++)
        ls_buffer_release(&exchange->outgoing[rank]);
    ls_arena_release(&exchange->arena);
    free(exchange);
}

ls_sparse_piece *ls_sparse_exchange_add(ls_sparse_exchange *exchange, size_t table, size_t block,
                                        size_t count)
{
    const size_t offset = atomic_fetch_add_explicit(
        &exchange->added, piece_size(&exchange->tables[table], count), memory_order_relaxed);
    ls_sparse_piece *piece = (void *)((char *)exchange->messages[exchange->rank].data + offset);
    *piece = (ls_sparse_piece){
        .table = (uint32_t)table, .block = (uint32_t)block, .count = (uint32_t)count, .next = 0};
    return piece;
}

/* Returns the piece's size, or 0 if it is not valid. */
static size_t deliver(const ls_sparse_exchange *exchange, size_t rank, ls_sparse_piece *piece,
                      size_t left)
{
    if (left < sizeof *piece || piece->table >= exchange->table_count) return 0;
    const ls_sparse_table *table = &exchange->tables[piece->table];
    const size_t block = exchange->first_blocks[rank] + piece->block,
                 size = piece_size(table, piece->count);
    if (block >= exchange->first_blocks[rank + 1] || size > left) return 0;
    inbox *place = &exchange->inboxes[piece->table * ls_sparse_block_count(exchange) + block];
    place->ids += piece->count;
    bool valid =
        place->ids <= exchange->blocks[block].count * exchange->grain_rows * table->ids_per_row;
    for (size_t i = 0; i < piece->count; i++)
        valid &= (size_t)piece->ids[i] < table->rows;
    piece->next = place->last ? (uint32_t)((char *)piece - (char *)place->last) : 0;
    place->last = piece;
    return valid ? size : 0;
}

/* Cuts a piece into one for each task that owns some of its ids. */
static void route(const ls_sparse_exchange *exchange, ls_sparse_piece *piece)
{
    const ls_sparse_table *table = &exchange->tables[piece->table];
    const ls_partition owners = {.rows = table->rows, .count = exchange->size};
    for (size_t i = 0; i < piece->count; i++)
        exchange->counts[ls_locate_id(owners, (size_t)piece->ids[i]).slice]++;
    for (size_t rank = 0; rank < exchange->size; rank++) {
        if (exchange->counts[rank] == 0) continue;
        ls_buffer *to = &exchange->outgoing[rank];
        exchange->cuts[rank] = (void *)((char *)to->data + to->size);
        *exchange->cuts[rank] = (ls_sparse_piece){
            .table = piece->table, .block = piece->block, .count = exchange->counts[rank]};
        to->size += piece_size(table, exchange->counts[rank]);
    }
    for (size_t i = 0; i < piece->count; i++) {
        const size_t owner = ls_locate_id(owners, (size_t)piece->ids[i]).slice,
                     place = --exchange->counts[owner];
        exchange->cuts[owner]->ids[place] = piece->ids[i];
        memcpy(ls_sparse_sums(exchange->cuts[owner]) + place * table->width,
               ls_sparse_sums(piece) + i * table->width, table->width * sizeof(float));
    }
}

static ls_status send_to_owners(ls_sparse_exchange *exchange, ls_error *err)
{
    const ls_buffer all = exchange->messages[exchange->rank];
    for (size_t rank = 0; rank < exchange->size; rank++)
        exchange->outgoing[rank].size = 0;
    for (size_t at = 0; at < all.size;) {
        ls_sparse_piece *piece = (void *)((char *)all.data + at);
        route(exchange, piece);
        at += piece_size(&exchange->tables[piece->table], piece->count);
    }
    exchange->messages[exchange->rank] = exchange->outgoing[exchange->rank];
    exchange->outgoing[exchange->rank] = all;
    return ls_comm_all_to_all(exchange->comm, exchange->most, exchange->outgoing,
                              exchange->messages, err);
}

ls_status ls_sparse_exchange_run(ls_sparse_exchange *exchange, ls_error *err)
{
    exchange->messages[exchange->rank].size = atomic_exchange(&exchange->added, 0);
    LS_TRY(exchange->outgoing
               ? send_to_owners(exchange, err)
               : ls_comm_all_gather(exchange->comm, exchange->most, exchange->messages, err));
    memset(exchange->inboxes, 0,
           exchange->table_count * ls_sparse_block_count(exchange) * sizeof(inbox));
    for (size_t rank = 0; rank < exchange->size; rank++) {
        const ls_buffer *message = &exchange->messages[rank];
        for (size_t at = 0, size = 0; at < message->size; at += size) {
            size =
                deliver(exchange, rank, (void *)((char *)message->data + at), message->size - at);
            if (size == 0) return ls_fail_malformed(err, ls_comm_name(exchange->comm, rank));
        }
    }
    return LS_OK;
}

size_t ls_sparse_block_count(const ls_sparse_exchange *exchange)
{
    return exchange->first_blocks[exchange->size];
}

size_t ls_sparse_block_grain(const ls_sparse_exchange *exchange, size_t block)
{
    return exchange->blocks[block].first;
}

ls_sparse_piece *ls_sparse_first(const ls_sparse_exchange *exchange, size_t table, size_t block)
{
    return exchange->inboxes[table * ls_sparse_block_count(exchange) + block].last;
}
