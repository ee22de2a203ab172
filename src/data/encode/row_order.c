/* Few rows are shuffled whole. Many are cut into blocks, which are shuffled and dealt to the
 * windows, and within one to the grains of the batch. Each grain then shuffles its own rows, so a
 * worker reads only its own blocks. The last window, which may be short, is shuffled as one. */
#include "data/encode/row_order.h"

#include "base/math/grain.h"
#include "base/math/permutation.h"

/* These decide the order, so changing them changes the weights. */
enum { MOST_SHUFFLED_WHOLE = 1 << 18, WINDOW_ROWS = 1 << 16, BLOCK_ROWS = 256 };
enum { RUNS_IN_A_BATCH = 4, LEAST_RUN_ROWS = 8, MOST_RUN_ROWS = 64 };

size_t ls_gathered_rows_steps(size_t batch_size)
{
    return ls_max((size_t)WINDOW_ROWS >> ls_ceil_log2(batch_size), 1);
}

typedef struct dealing {
    const ls_row_order *order;
    uint64_t epoch;
    size_t block_rows;
    ls_permutation blocks;
    size_t
        turn; /* moves the blocks' ends in each epoch, and with them the rows that are left over */
} dealing;

static dealing dealing_of(const ls_row_order *order, uint64_t epoch, size_t block_rows)
{
    const ls_random_key key = ls_random_key_for(order->seed, LS_FOR_BLOCK_ORDER, 0);
    const size_t total = order->rows.count;
    return (dealing){.order = order,
                     .epoch = epoch,
                     .block_rows = block_rows,
                     .blocks = ls_permutation_draw(key, epoch, total / block_rows),
                     .turn = ls_random(key, LS_PERMUTATION_ROUNDS, epoch).v[0] % total};
}

/* Where a place in the shuffled run of blocks comes from. */
static size_t dealt_place(const dealing *deal, size_t place)
{
    const size_t total = deal->order->rows.count, block = place / deal->block_rows;
    if (block < deal->blocks.size)
        place =
            ls_permutation_at(&deal->blocks, block) * deal->block_rows + place % deal->block_rows;
    place += deal->turn;
    return place < total ? place : place - total;
}

static uint32_t dealt_row(const dealing *deal, size_t place)
{
    return (uint32_t)ls_rows_at(deal->order->rows, dealt_place(deal, place));
}

static ls_permutation shuffle_of(const dealing *deal, ls_range places)
{
    return ls_permutation_draw(ls_random_key_for(deal->order->seed, LS_FOR_ROW_ORDER, 0),
                               deal->epoch << 32 | places.first, places.count);
}

static void deal_rows(const ls_row_order *order, uint64_t step, ls_range wanted, uint32_t *rows)
{
    const size_t total = order->rows.count, batch = order->batch_size, grain = ls_grain_rows(batch);
    const size_t steps = ls_epoch_steps(order), window = ls_gathered_rows_steps(batch);
    const size_t turn_in_window = step % steps % window,
                 first = (step % steps - turn_in_window) * batch;
    const dealing deal = dealing_of(order, step / steps, BLOCK_ROWS);
    const bool is_short = total - first < window * batch;
    for (size_t i = wanted.first, end = wanted.first + wanted.count; i < end;) {
        const size_t start = is_short ? 0 : i / grain * grain;
        const size_t width = is_short ? batch : ls_min(grain, batch - start);
        const ls_range places = {first + start * window, is_short ? total - first : width * window};
        const ls_permutation shuffle = shuffle_of(&deal, places);
        for (; i < ls_min(end, start + width); i++)
            rows[i] =
                dealt_row(&deal, places.first + ls_permutation_at(&shuffle, turn_in_window * width +
                                                                                i - start));
    }
}

/* The count of the rows whose query's hash is less than this. */
static size_t rows_before(const ls_row_order *order, uint64_t hash)
{
    size_t low = 0;
    for (size_t high = order->rows.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (order->by_query[middle] >> 32 < hash)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The queries lie end to end, each with its rows shuffled, and are cut into runs, which are
 * shuffled too. A large query so gives a new sample of its rows to each of several batches, and
 * never has a batch to itself. */
static void deal_queries(const ls_row_order *order, uint64_t step, ls_range wanted, uint32_t *rows)
{
    const size_t steps = ls_epoch_steps(order), first = step % steps * order->batch_size;
    const size_t run_rows =
        ls_min(ls_max(order->batch_size / RUNS_IN_A_BATCH, LEAST_RUN_ROWS), MOST_RUN_ROWS);
    const dealing deal = dealing_of(order, order->shuffled ? step / steps : 0, run_rows);
    const ls_random_key key = ls_random_key_for(order->seed, LS_FOR_QUERY_ORDER, 0);
    ls_permutation shuffle = {0};
    for (size_t i = wanted.first, start = 0; i < wanted.first + wanted.count; i++) {
        const size_t place = dealt_place(&deal, first + i);
        if (place < start || place >= start + shuffle.size) {
            const uint64_t hash = order->by_query[place] >> 32;
            start = rows_before(order, hash);
            shuffle = ls_permutation_draw(key, deal.epoch << 32 | start,
                                          rows_before(order, hash + 1) - start);
        }
        rows[i] = (uint32_t)order->by_query[start + ls_permutation_at(&shuffle, place - start)];
    }
}

size_t ls_rows_of_step(const ls_row_order *order, uint64_t step, ls_range wanted, uint32_t *rows)
{
    const size_t steps = ls_epoch_steps(order), first = step % steps * order->batch_size;
    const size_t count = ls_min(order->batch_size, order->rows.count - first);
    const size_t end = ls_max(ls_min(wanted.first + wanted.count, count), wanted.first);
    if (order->by_query || (order->shuffled && order->rows.count > MOST_SHUFFLED_WHOLE)) {
        (order->by_query ? deal_queries : deal_rows)(
            order, step, (ls_range){wanted.first, end - wanted.first}, rows);
        return count;
    }
    const ls_permutation shuffle = ls_permutation_draw(
        ls_random_key_for(order->seed, LS_FOR_ROW_ORDER, 0), step / steps, order->rows.count);
    for (size_t i = wanted.first; i < end; i++) {
        const size_t place = order->shuffled ? ls_permutation_at(&shuffle, first + i) : first + i;
        rows[i] = (uint32_t)ls_rows_at(order->rows, place);
    }
    return count;
}
