#include "model/matches.h"

#include "base/math/portable_log.h"
#include "data/columns/sides.h"
#include "data/table/identities.h"

static ls_text bytes_of(const double *key)
{
    return (ls_text){(const char *)key, sizeof *key};
}

ls_status ls_read_item_keys(ls_table *chunk, const ls_data_options *options, double *keys,
                            ls_error *err)
{
    enum { SPARE_BITS = 64 - 53 };
    uint64_t *hashes = NULL;
    LS_TRY(
        ls_identify_rows(chunk, options->side_keys[LS_ITEM_SIDE], "the item's key", &hashes, err));
    for (size_t row = 0; row < chunk->rows; row++)
        keys[row] = (double)(hashes[row] >> SPARE_BITS);
    return LS_OK;
}

typedef struct counting {
    const ls_data_options *options;
    ls_split_walk walk;
    ls_item_counts *items;
} counting;

static ls_status count_chunk(void *context, ls_table *chunk, ls_error *err)
{
    counting *in = context;
    ls_item_counts *items = in->items;
    double *keys = LS_NEW(&chunk->arena, double, chunk->rows);
    if (!keys) return ls_fail_memory(err);
    LS_TRY(ls_read_item_keys(chunk, in->options, keys, err));
    for (size_t row = 0; row < chunk->rows; row++) {
        if (ls_is_held_out(&in->walk, chunk->first_row + row)) continue;
        const int32_t item = ls_dictionary_add(&items->keys, bytes_of(&keys[row]));
        if (item < 0 || !ls_buffer_fill(&items->counts, 0,
                                        items->keys.size * sizeof(uint32_t) - items->counts.size))
            return ls_fail_memory(err);
        ((uint32_t *)items->counts.data)[item]++;
        items->rows++;
    }
    return LS_OK;
}

ls_status ls_count_items(const ls_chunks *chunks, ls_text_filter filter,
                         const ls_data_options *options, ls_split split, ls_item_counts *out,
                         ls_error *err)
{
    counting in = {.options = options, .walk = {&split}, .items = out};
    return ls_chunks_visit(chunks, NULL, filter, count_chunk, &in, err);
}

void ls_item_counts_release(ls_item_counts *counts)
{
    ls_dictionary_release(&counts->keys);
    ls_buffer_release(&counts->counts);
}

/* A float tells 2^24 numbers apart, so about one pair of items in so many passes for one. */
void ls_write_match(const ls_item_counts *counts, double key, float *feed)
{
    const int32_t item = ls_dictionary_find(&counts->keys, bytes_of(&key));
    feed[0] = (float)((uint64_t)key % (1 << 24) + 1);
    feed[1] = item < 0 ? 0
                       : (float)ls_portable_log(((const uint32_t *)counts->counts.data)[item] /
                                                (double)counts->rows);
}

/* Dropping the rows that have the same item would overrate the popular ones, so they count as
 * matches too. The last term has no gradient. With it, the loss estimates the cross-entropy over
 * all items, whatever the batch. */
ls_tensor *ls_match_losses(ls_graph *graph, ls_tensor *const towers[2], ls_tensor *feed,
                           size_t batch_size)
{
    ls_tensor *never = ls_graph_constant(graph, -1e30F);
    ls_tensor *item = ls_graph_slice(graph, feed, 0, 1);
    ls_tensor *log_share = ls_graph_slice(graph, feed, 1, 1);
    ls_tensor *items = ls_graph_batch_values(graph, item, batch_size);
    ls_tensor *corrections = ls_graph_select(
        graph, items, ls_graph_negate(graph, ls_graph_batch_values(graph, log_share, batch_size)),
        never);
    ls_tensor *scores =
        ls_graph_batch_products(graph, towers[LS_USER_SIDE], towers[LS_ITEM_SIDE], batch_size);
    ls_tensor *logits = ls_graph_add(graph, scores, corrections);
    ls_tensor *same = ls_graph_equal(graph, item, items);
    ls_tensor *of_all = ls_graph_log_sum_exp(graph, logits);
    ls_tensor *of_same = ls_graph_log_sum_exp(graph, ls_graph_select(graph, same, logits, never));
    ls_tensor *losses = ls_graph_subtract(graph, of_all, of_same);

    ls_tensor *copies = ls_graph_sum_columns(graph, same);
    ls_tensor *rows =
        ls_graph_sum_columns(graph, ls_graph_greater(graph, items, ls_graph_constant(graph, 0)));
    ls_tensor *log_found = ls_graph_log(graph, ls_graph_divide(graph, copies, rows));
    return ls_graph_add(graph, losses, ls_graph_subtract(graph, log_found, log_share));
}
