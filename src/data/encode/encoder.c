#include "data/encode/encoder.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/os/parallel.h"
#include "data/encode/bound_chunk.h"
#include "data/encode/lookahead.h"
#include "data/io/budget.h"

/* A chunk, what it is converted to, and room to spare. */
enum { BYTES_PER_THREAD = 32 << 20 };

/* Rows are encoded in blocks that stay in the cache. */
enum { BLOCK_BYTES = 128 << 10, FEWEST_ROWS = 16 };

typedef struct encoder {
    const ls_encode_request *how;
    size_t count; /* of transforms */
    ls_extent *extents;
    ls_lookahead ahead;
    pthread_mutex_t drift_lock;
    ls_examples *sets[2]; /* by whether a row is held out */
    atomic_size_t rows_done;
} encoder;

/* One chunk on its way to records. */
typedef struct opened_chunk {
    ls_bound_chunk bound; /* on one thread, and so with nothing to release */
    void *notes;          /* of the extras */
} opened_chunk;

static ls_status bind_transforms(const encoder *in, ls_table *chunk, bool counts_drift,
                                 opened_chunk *opened, ls_error *err)
{
    opened->notes = NULL;
    const ls_bind_request how = {.features = in->how->recipe.features,
                                 .date_orders = in->ahead.date_orders,
                                 .counts_drift = counts_drift};
    return ls_chunk_bind(chunk, how, &opened->bound, err);
}

static ls_status measure_chunk(void *context, ls_table *chunk, ls_error *err)
{
    const encoder *in = context;
    opened_chunk opened;
    LS_TRY(bind_transforms(in, chunk, false, &opened, err));
    ls_bound_chunk_measure(&opened.bound, in->extents);
    return LS_OK;
}

static bool may_have_lists(const ls_encode_request *how)
{
    const ls_features *features = how->recipe.features;
    const ls_table *metadata = ls_chunks_metadata(how->chunks);
    for (size_t i = 0; i < ls_dictionary_size(&features->keys); i++) {
        const char *key = ls_dictionary_at(&features->keys, i).bytes;
        const ls_column *column = ls_table_find(metadata, key);
        if (ls_features_use(features, key)->list.separator || (column && column->joined_by))
            return true;
    }
    return false;
}

static ls_status make_room(encoder *in, const ls_bound_chunk *bound, ls_error *err)
{
    const ls_encode_request *how = in->how;
    const size_t rows[] = {how->chunks->rows - how->split.count, how->split.count};
    ls_bound_chunk_measure(bound, in->extents);
    for (size_t i = 0; i < LS_COUNT(rows) && rows[i] > 0; i++) {
        LS_TRY(ls_examples_lay_out(how->recipe, in->extents, in->sets[i], err));
        LS_TRY(ls_examples_reserve(in->sets[i], rows[i], &how->options->budget, err));
    }
    if (!how->trains)
        in->sets[0]->drift = ls_drift_begin(how->recipe.features, &in->sets[0]->arena);
    return ls_arena_check(&in->sets[0]->arena, err);
}

static ls_status begin_rows(const encoder *in, ls_table *chunk, opened_chunk *opened,
                            const ls_examples *examples, ls_error *err)
{
    for (size_t feed = 0; feed < in->count; feed++) {
        const ls_bound_transform *bound = &opened->bound.transforms[feed];
        if (bound->width > examples->widths[feed])
            return ls_fail(err, LS_BAD_DATA,
                           "column '{column:%s}' has lists of %zu; give its feature column a "
                           "'shape' of at least that",
                           bound->transform->key, bound->width);
    }
    const ls_extras extras = in->how->extras;
    return extras.begin ? extras.begin(extras.context, chunk, &opened->notes, err) : LS_OK;
}

static void write_extras(const encoder *in, const opened_chunk *opened, size_t row,
                         ls_record_place place)
{
    const ls_extras extras = in->how->extras;
    if (extras.write) extras.write(extras.context, opened->notes, row, place);
}

static ls_status write_blocks(const encoder *in, ls_table *chunk, const opened_chunk *opened,
                              ls_record_writer writers[2], ls_error *err)
{
    const size_t size = in->sets[0]->record_size,
                 most = ls_min(ls_max(BLOCK_BYTES / size, FEWEST_ROWS), chunk->rows);
    char *block = ls_arena_alloc(&chunk->arena, most, size);
    LS_TRY(ls_arena_check(&chunk->arena, err));
    ls_split_walk walk = {&in->how->split, writers[1].next};
    for (size_t row = 0; row < chunk->rows; row++) {
        if (row % most == 0)
            LS_TRY(ls_bound_chunk_encode(&opened->bound, in->sets[0],
                                         (ls_range){row, ls_min(most, chunk->rows - row)}, block,
                                         err));
        ls_record_writer *writer = &writers[ls_is_held_out(&walk, chunk->first_row + row)];
        ls_record_place place = {.examples = writer->examples, .index = writer->next};
        LS_TRY(ls_records_add(writer, &place.record, err));
        memcpy(place.record, block + row % most * size, size);
        write_extras(in, opened, row, place);
    }
    return LS_OK;
}

static ls_status write_rows(encoder *in, ls_table *chunk, ls_record_writer writers[2],
                            ls_error *err)
{
    opened_chunk opened;
    LS_TRY(bind_transforms(in, chunk, !in->how->trains, &opened, err));
    if (chunk->first_row == 0) LS_TRY(make_room(in, &opened.bound, err));
    LS_TRY(begin_rows(in, chunk, &opened, in->sets[0], err));
    (void)pthread_mutex_lock(&in->drift_lock);
    ls_drift_add(in->sets[0]->drift, opened.bound.drift);
    (void)pthread_mutex_unlock(&in->drift_lock);
    LS_TRY(write_blocks(in, chunk, &opened, writers, err));
    LS_TRY(ls_records_flush(&writers[0], err));
    return ls_records_flush(&writers[1], err);
}

static ls_status encode_chunk(void *context, size_t index, ls_error *err)
{
    encoder *in = context;
    ls_table chunk;
    ls_status status = ls_chunks_load(in->how->chunks, index, NULL, in->how->filter, &chunk, err);
    const size_t held = ls_held_before(&in->how->split, chunk.first_row);
    ls_record_writer writers[] = {{in->sets[0], chunk.first_row - held}, {in->sets[1], held}};
    if (status == LS_OK) status = write_rows(in, &chunk, writers, err);
    if (status == LS_OK)
        status = ls_tell_progress(in->how->chunks->progress, LS_STAGE_ENCODING,
                                  atomic_fetch_add(&in->rows_done, chunk.rows) + chunk.rows,
                                  in->how->chunks->rows, err);
    ls_buffer_release(&writers[0].unwritten);
    ls_buffer_release(&writers[1].unwritten);
    ls_table_release(&chunk);
    return status;
}

static ls_status encode_all(encoder *in, ls_error *err)
{
    const ls_encode_request *how = in->how;
    in->extents = LS_NEW(&in->ahead.arena, ls_extent, in->count);
    LS_TRY(ls_lookahead_add_all(&in->ahead, how->chunks, err));
    if (how->chunks->count > 1 && may_have_lists(how))
        LS_TRY(ls_chunks_visit(how->chunks, NULL, how->filter, measure_chunk, in, err));
    LS_TRY(encode_chunk(in, 0, err));
    if (how->chunks->count > 1)
        LS_TRY(ls_parallel_for(ls_encoding_threads(&how->options->budget, BYTES_PER_THREAD),
                               (ls_range){1, how->chunks->count - 1}, encode_chunk, in, err));
    return LS_OK;
}

ls_status ls_encode(const ls_encode_request *how, ls_examples *examples, ls_examples *held,
                    ls_error *err)
{
    *examples = (ls_examples){0};
    if (held) *held = (ls_examples){0};
    encoder in = {.how = how,
                  .count = how->recipe.features->transform_count,
                  .ahead = {how->recipe.features, how->options},
                  .drift_lock = PTHREAD_MUTEX_INITIALIZER,
                  .sets = {examples, held}};
    const ls_status status = encode_all(&in, err);
    ls_lookahead_release(&in.ahead);
    return status;
}

typedef struct overwriting {
    encoder encoder;
    const ls_examples *examples;
    size_t first_row;
} overwriting;

static ls_status overwrite_chunk(void *context, ls_table *chunk, ls_error *err)
{
    overwriting *in = context;
    opened_chunk opened;
    LS_TRY(bind_transforms(&in->encoder, chunk, false, &opened, err));
    LS_TRY(begin_rows(&in->encoder, chunk, &opened, in->examples, err));
    const size_t first = in->first_row + chunk->first_row;
    LS_TRY(ls_bound_chunk_encode(&opened.bound, in->examples, (ls_range){0, chunk->rows},
                                 ls_examples_at(in->examples, 0, first), err));
    for (size_t row = 0, at = first; row < chunk->rows; row++, at++) {
        const ls_record_place place = {
            .examples = in->examples, .index = at, .record = ls_examples_at(in->examples, 0, at)};
        write_extras(&in->encoder, &opened, row, place);
    }
    return LS_OK;
}

ls_status ls_encode_into(const ls_encode_request *how, const ls_examples *examples,
                         size_t first_row, ls_error *err)
{
    overwriting in = {.encoder = {.how = how,
                                  .count = how->recipe.features->transform_count,
                                  .ahead = {how->recipe.features, how->options}},
                      .examples = examples,
                      .first_row = first_row};
    ls_status status = ls_lookahead_add_all(&in.encoder.ahead, how->chunks, err);
    if (status == LS_OK)
        status = ls_chunks_visit(how->chunks, NULL, how->filter, overwrite_chunk, &in, err);
    ls_lookahead_release(&in.encoder.ahead);
    return status;
}
