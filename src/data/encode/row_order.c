/* Few rows are shuffled whole. Many are cut into blocks, which are shuffled and dealt to the
 * windows, and within one to the grains of the batch. Each grain then shuffles its own rows, so a
 * worker reads only its own blocks. The last window, which may be short, is shuffled as one. */
#include "data/encode/row_order.h"

#include "base/math/grain.h"
#include "base/math/permutation.h"

/* These decide the order, so changing them changes the weights. */
enum { MOST_SHUFFLED_WHOLE = 1 << 18, WINDOW_ROWS = 1 << 16, BLOCK_ROWS = 256 };

size_t ls_gathered_rows_steps(size_t batch_size)
{
    return ls_max((size_t)WINDOW_ROWS >> ls_ceil_log2(batch_size), 1);
}

typedef struct dealing {
    const ls_row_order *order;
    uint64_t epoch;
    ls_permutation blocks;
    size_t
        turn; /* moves the blocks' ends in each epoch, and with them the rows that are left over */
} dealing;

/* The row at a place in the shuffled run of blocks. */
static uint32_t dealt_row(const dealing *deal, size_t place)
{
    const ls_rows rows = deal->order->rows;
    const size_t block = place / BLOCK_ROWS;
    if (block < deal->blocks.size)
        place = ls_permutation_at(&deal->blocks, block) * BLOCK_ROWS + place % BLOCK_ROWS;
    place += deal->turn;
    return (uint32_t)ls_rows_at(rows, place < rows.count ? place : place - rows.count);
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
    const ls_random_key key = ls_random_key_for(order->seed, LS_FOR_BLOCK_ORDER, 0);
    const dealing deal = {.order = order,
                          .epoch = step / steps,
                          .blocks = ls_permutation_draw(key, step / steps, total / BLOCK_ROWS),
                          .turn = ls_random(key, LS_PERMUTATION_ROUNDS, step / steps).v[0] % total};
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

size_t ls_rows_of_step(const ls_row_order *order, uint64_t step, ls_range wanted, uint32_t *rows)
{
    const size_t steps = ls_epoch_steps(order), first = step % steps * order->batch_size;
    const size_t count = ls_min(order->batch_size, order->rows.count - first);
    const size_t end = ls_max(ls_min(wanted.first + wanted.count, count), wanted.first);
    if (order->shuffled && order->rows.count > MOST_SHUFFLED_WHOLE) {
        deal_rows(order, step, (ls_range){wanted.first, end - wanted.first}, rows);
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
