#include "data/encode/bound_chunk.h"

#include <pthread.h>

#include "data/encode/single_numbers.h"

enum { PARTS_PER_THREAD = 4, CELLS_WORTH_THREADS = 1 << 14 };

typedef struct binding {
    const ls_table *chunk;
    ls_bind_request how;
    ls_bound_chunk *bound;
    pthread_mutex_t drift_lock;
} binding;

static ls_status bind_range(binding *in, ls_table *table, ls_range feeds, ls_error *err)
{
    for (size_t i = feeds.first; i < feeds.first + feeds.count; i++) {
        const ls_bind_options options = {in->how.shuffles ? in->how.shuffles[i] : (ls_shuffle){0},
                                         in->how.date_orders};
        ls_bound_transform *bound = &in->bound->transforms[i];
        LS_TRY(ls_transform_bind(table, &in->how.features->transforms[i], options, &table->arena,
                                 bound, err));
        if (in->how.counts_drift)
            ls_drift_count(in->bound->drift, bound, table != in->chunk ? &in->drift_lock : NULL);
    }
    return LS_OK;
}

static bool borrow_key(const ls_table *chunk, const ls_transform *transform, ls_table *part)
{
    const ls_column *column = ls_table_find(chunk, transform->key);
    return ls_table_find_exact(part, column->name) || ls_table_borrow_column(part, column);
}

static bool borrow_columns(const ls_table *chunk, const ls_transform *transform, ls_table *part)
{
    if (!transform->children)
        return borrow_key(chunk, transform, part) &&
               (!transform->weighed || borrow_key(chunk, transform->weighed, part));
    bool whole = true;
    for (size_t i = 0; whole && i < transform->child_count; i++)
        whole = borrow_key(chunk, &transform->children[i], part);
    return whole;
}

/* Converting a column changes its table, so each turn has one of its own. */
static ls_status bind_part(void *context, size_t turn, ls_error *err)
{
    binding *in = context;
    const ls_range feeds = ls_share(in->bound->count, in->bound->part_count, turn);
    ls_table *part = &in->bound->parts[turn];
    *part = (ls_table){.missing = in->chunk->missing,
                       .first_row = in->chunk->first_row,
                       .is_large = in->chunk->is_large};
    bool whole = ls_table_borrow_frame(in->chunk, part);
    for (size_t i = feeds.first; whole && i < feeds.first + feeds.count; i++)
        whole = borrow_columns(in->chunk, &in->how.features->transforms[i], part);
    return whole ? bind_range(in, part, feeds, err) : ls_fail_memory(err);
}

/* Only the whole chunk shows two keys that claim one column, and the nearest name to one it lacks.
 */
static ls_status require_keys(const ls_table *chunk, const ls_features *features, ls_error *err)
{
    for (size_t i = 0; i < ls_dictionary_size(&features->keys); i++) {
        ls_column *column = NULL;
        LS_TRY(ls_table_require(chunk, ls_dictionary_at(&features->keys, i).bytes,
                                "an input of the model", LS_BAD_DATA, &column, err));
    }
    return LS_OK;
}

ls_status ls_chunk_bind(ls_table *chunk, ls_bind_request how, ls_bound_chunk *out, ls_error *err)
{
    const size_t count = how.features->transform_count;
    *out = (ls_bound_chunk){.transforms = LS_NEW(&chunk->arena, ls_bound_transform, count),
                            .count = count};
    if (how.counts_drift) out->drift = ls_drift_begin(how.features, &chunk->arena);
    LS_TRY(ls_arena_check(&chunk->arena, err));
    binding in = {
        .chunk = chunk, .how = how, .bound = out, .drift_lock = PTHREAD_MUTEX_INITIALIZER};
    const ls_range all = {0, count};
    if (ls_threads_of(how.pool) == 1 || chunk->rows * count < CELLS_WORTH_THREADS ||
        require_keys(chunk, how.features, NULL) != LS_OK)
        return bind_range(&in, chunk, all, err);
    const size_t parts = ls_min(count, PARTS_PER_THREAD * ls_pool_threads(how.pool));
    out->parts = LS_NEW(&chunk->arena, ls_table, parts);
    if (!out->parts) return ls_fail_memory(err);
    out->part_count = parts;
    return ls_pool_for(how.pool, (ls_range){0, parts}, bind_part, &in, err);
}

void ls_bound_chunk_release(ls_bound_chunk *bound)
{
    for (size_t i = 0; i < bound->part_count; i++)
        ls_table_release(&bound->parts[i]);
    *bound = (ls_bound_chunk){0};
}

static bool stays_bytes(const ls_bound_transform *bound)
{
    const ls_transform *transform = bound->transform;
    return transform->type == LS_NUMERIC_COLUMN && bound->values->type == LS_CELL_BYTE &&
           bound->values->width == transform->width && transform->mean == 0 &&
           transform->normalizer.count == 0 && transform->knots.count == 0 &&
           ls_feed_width(transform, 1) == 1 &&
           transform->clip >= (double)(255 * ls_transform_scale(transform));
}

void ls_bound_chunk_measure(const ls_bound_chunk *bound, ls_extent *extents)
{
    for (size_t i = 0; i < bound->count; i++)
        extents[i] = (ls_extent){ls_max(extents[i].width, bound->transforms[i].width),
                                 stays_bytes(&bound->transforms[i])};
}

static void encode_words(const ls_bound_transform *bound, ls_range rows, ls_feed_place to)
{
    for (size_t row = rows.first; row < rows.first + rows.count; row++, to.first += to.stride) {
        const size_t first = ls_bound_transform_first_cell(bound, row);
        int32_t *ids = (int32_t *)(void *)to.first;
        for (size_t i = 0; i < bound->width; i++) {
            const int32_t word = ls_word_at(bound->values, first + i);
            const int64_t id = *(word < 0 ? &bound->blank : &bound->by_word[word]);
            ids[i] = id >= 0 && (word >= 0 || i == 0) ? (int32_t)id : -1;
        }
        for (size_t i = bound->width; i < to.width; i++)
            ids[i] = -1;
    }
}

/* A bound transform keeps its latest row's ids, so each thread needs a copy. */
static ls_bound_transform copy_for_thread(const ls_bound_transform *bound, ls_arena *arena)
{
    ls_bound_transform copy = *bound;
    if (bound->ids) copy.ids = LS_NEW(arena, int64_t, bound->width);
    if (!bound->children) return copy;
    const size_t count = ls_max(bound->transform->child_count, 1);
    copy.children = LS_NEW(arena, ls_bound_transform, count);
    for (size_t i = 0; copy.children && i < count; i++) {
        copy.children[i] = bound->children[i];
        copy.children[i].ids = LS_NEW(arena, int64_t, bound->children[i].width);
    }
    return copy;
}

static ls_status encode_row_by_row(const ls_bound_transform *bound, ls_range *rows,
                                   ls_feed_place to, ls_error *err)
{
    ls_arena arena = {0};
    const ls_bound_transform own = copy_for_thread(bound, &arena);
    ls_status status = ls_arena_check(&arena, err);
    size_t done = 0;
    while (status == LS_OK && done < rows->count) {
        status = ls_bound_transform_encode(&own, rows->first + done, to.first + done * to.stride,
                                           to.width, err);
        done += status == LS_OK;
    }
    rows->count = done;
    ls_arena_release(&arena);
    return status;
}

ls_status ls_encode_feed(const ls_bound_transform *bound, ls_range *rows, ls_feed_place to,
                         ls_error *err)
{
    const ls_column_type type = bound->transform->type;
    if (ls_has_single_numbers(bound))
        return ls_encode_single_numbers(bound, rows, to.first, to.stride, err);
    if (type != LS_VOCABULARY_COLUMN && type != LS_HASH_COLUMN)
        return encode_row_by_row(bound, rows, to, err);
    encode_words(bound, *rows, to);
    return LS_OK;
}

static void copy_bytes(const ls_bound_transform *bound, ls_range rows, ls_feed_place to)
{
    const uint8_t *cells = bound->values->cells.data;
    for (size_t i = 0; i < rows.count; i++)
        memcpy(to.first + i * to.stride,
               cells + ls_bound_transform_first_cell(bound, rows.first + i), bound->width);
}

static bool is_shared(const ls_bound_transform *bound)
{
    const ls_transform *transform = bound->transform;
    if (!transform->children)
        return bound->shared && (!transform->weighed || bound->children->shared);
    bool shared = true;
    for (size_t i = 0; i < transform->child_count; i++)
        shared &= bound->children[i].shared;
    return shared;
}

static ls_status encode_once(const ls_bound_transform *bound, ls_range *rows, ls_feed_place to,
                             ls_error *err)
{
    const ls_status status = ls_encode_feed(bound, &(ls_range){rows->first, 1}, to, err);
    if (status != LS_OK) rows->count = 0;
    for (size_t i = 1; i < rows->count; i++)
        memcpy(to.first + i * to.stride, to.first, to.width * sizeof(float));
    return status;
}

/* After a failure, the other feeds are tried on the rows before it, which may hold an earlier one.
 */
ls_status ls_bound_chunk_encode(const ls_bound_chunk *bound, const ls_examples *layout,
                                ls_range rows, char *records, ls_error *err)
{
    ls_status outcome = LS_OK;
    for (size_t feed = 0; feed < bound->count && rows.count > 0; feed++) {
        char *first = records + layout->offsets[feed];
        const ls_feed_place to = {
            .first = first, .stride = layout->record_size, .width = layout->widths[feed]};
        ls_status status = LS_OK;
        if (layout->feeds[feed].byte_scale != 0)
            copy_bytes(&bound->transforms[feed], rows, to);
        else if (is_shared(&bound->transforms[feed]))
            status = encode_once(&bound->transforms[feed], &rows, to, err);
        else
            status = ls_encode_feed(&bound->transforms[feed], &rows, to, err);
        if (status != LS_OK) outcome = status;
    }
    return outcome;
}
