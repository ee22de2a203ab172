#include "data/encode/encoder.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/os/parallel.h"
#include "data/io/budget.h"
#include "data/schema/date_guess.h"

/* A chunk, what it is converted to, and room to spare. */
enum { BYTES_PER_THREAD = 32 << 20 };

typedef struct encoder {
    const ls_encode_request *how;
    size_t count; /* of transforms */
    ls_extent *extents;
    ls_date_order *date_orders; /* by key; NULL if no transform reads dates */
    pthread_mutex_t drift_lock;
    ls_examples *sets[2]; /* by whether a row is held out */
    atomic_size_t rows_done;
    ls_arena arena;
} encoder;

/* One chunk on its way to records. */
typedef struct opened_chunk {
    ls_bound_transform *bound_transforms; /* by transform */
    void *notes;                          /* of the extras */
} opened_chunk;

static bool stays_bytes(const ls_bound_transform *bound)
{
    const ls_transform *transform = bound->transform;
    return transform->type == LS_NUMERIC_COLUMN && bound->values->type == LS_CELL_BYTE &&
           bound->values->width == transform->width && transform->mean == 0 &&
           transform->normalizer.count == 0 && transform->knots.count == 0 &&
           ls_feed_width(transform, 1) == 1 &&
           transform->clip >= (double)(255 * ls_transform_scale(transform));
}

/* The option comes first, then the model's order, and then what the dates themselves show. */
static ls_status settle_date_order(encoder *in, const ls_transform *transform, bool **settled,
                                   ls_error *err)
{
    const size_t keys = ls_dictionary_size(&in->how->recipe.features->keys);
    if (transform->date_part == LS_NO_DATE) return LS_OK;
    if (!in->date_orders) {
        in->date_orders = LS_NEW(&in->arena, ls_date_order, keys);
        *settled = LS_NEW(&in->arena, bool, keys);
    }
    if (!in->date_orders || !*settled) return ls_fail_memory(err);
    if ((*settled)[transform->key_number]) return LS_OK;
    (*settled)[transform->key_number] = true;
    ls_date_order *order = &in->date_orders[transform->key_number];
    *order = in->how->options->date_order;
    if (*order == LS_ORDER_UNKNOWN) *order = transform->date_style.order;
    if (*order != LS_ORDER_UNKNOWN) return LS_OK;
    return ls_find_date_order(in->how->chunks, transform->key, order, err);
}

static ls_status settle_date_orders(encoder *in, ls_error *err)
{
    bool *settled = NULL;
    for (size_t i = 0; i < in->count; i++) {
        const ls_transform *transform = &in->how->recipe.features->transforms[i];
        LS_TRY(settle_date_order(in, transform, &settled, err));
        for (size_t child = 0; child < transform->child_count; child++)
            LS_TRY(settle_date_order(in, &transform->children[child], &settled, err));
    }
    return LS_OK;
}

static ls_status bind_transforms(const encoder *in, ls_table *chunk, opened_chunk *opened,
                                 ls_error *err)
{
    *opened = (opened_chunk){LS_NEW(&chunk->arena, ls_bound_transform, in->count)};
    if (!opened->bound_transforms) return ls_fail_memory(err);
    for (size_t i = 0; i < in->count; i++)
        LS_TRY(ls_transform_bind(chunk, &in->how->recipe.features->transforms[i],
                                 (ls_bind_options){in->how->shuffle, in->date_orders},
                                 &chunk->arena, &opened->bound_transforms[i], err));
    return LS_OK;
}

static void widen(encoder *in, const ls_bound_transform *bound_transforms)
{
    for (size_t i = 0; i < in->count; i++)
        in->extents[i] = (ls_extent){ls_max(in->extents[i].width, bound_transforms[i].width),
                                     stays_bytes(&bound_transforms[i])};
}

static ls_status measure_chunk(void *context, ls_table *chunk, ls_error *err)
{
    opened_chunk opened;
    LS_TRY(bind_transforms(context, chunk, &opened, err));
    widen(context, opened.bound_transforms);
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

static ls_status make_room(encoder *in, const ls_bound_transform *bound_transforms, ls_error *err)
{
    const ls_encode_request *how = in->how;
    const size_t rows[] = {how->chunks->rows - how->split.count, how->split.count};
    widen(in, bound_transforms);
    for (size_t i = 0; i < LS_COUNT(rows) && rows[i] > 0; i++) {
        LS_TRY(ls_examples_lay_out(how->recipe, in->extents, in->sets[i], err));
        LS_TRY(ls_examples_reserve(in->sets[i], rows[i], &how->options->budget, err));
    }
    return LS_OK;
}

/* Row by row, so that each record is written while it is in the cache. */
static ls_status write_row(const encoder *in, const opened_chunk *opened, size_t row,
                           ls_record_place place, ls_error *err)
{
    const ls_examples *examples = place.examples;
    for (size_t feed = 0; feed < in->count; feed++) {
        const ls_bound_transform *bound = &opened->bound_transforms[feed];
        char *out = place.record + examples->offsets[feed];
        if (examples->feeds[feed].byte_scale != 0)
            memcpy(out,
                   (const uint8_t *)bound->values->cells.data +
                       ls_bound_transform_first_cell(bound, row),
                   bound->width);
        else
            LS_TRY(ls_bound_transform_encode(bound, row, out, examples->widths[feed], err));
    }
    const ls_extras extras = in->how->extras;
    if (extras.write) extras.write(extras.context, opened->notes, row, place);
    return LS_OK;
}

static ls_status begin_rows(const encoder *in, ls_table *chunk, opened_chunk *opened,
                            const ls_examples *examples, ls_error *err)
{
    for (size_t feed = 0; feed < in->count; feed++)
        if (opened->bound_transforms[feed].width > examples->widths[feed])
            return ls_fail(err, LS_BAD_DATA,
                           "column '{column:%s}' has lists of %zu; give its feature column a "
                           "'shape' of at least that",
                           opened->bound_transforms[feed].transform->key,
                           opened->bound_transforms[feed].width);
    const ls_extras extras = in->how->extras;
    return extras.begin ? extras.begin(extras.context, chunk, &opened->notes, err) : LS_OK;
}

static ls_status count_drift(encoder *in, ls_table *chunk,
                             const ls_bound_transform *bound_transforms, ls_error *err)
{
    ls_examples *examples = in->sets[0];
    const bool first = chunk->first_row == 0;
    ls_arena *arena = first ? &examples->arena : &chunk->arena;
    const ls_drift own = ls_drift_begin(in->how->recipe.features, arena);
    LS_TRY(ls_arena_check(arena, err));
    for (size_t i = 0; i < in->count; i++)
        ls_drift_count(own, &bound_transforms[i]);
    if (first) {
        examples->drift = own;
        return LS_OK;
    }
    (void)pthread_mutex_lock(&in->drift_lock);
    ls_drift_add(examples->drift, own);
    (void)pthread_mutex_unlock(&in->drift_lock);
    return LS_OK;
}

static ls_status write_rows(encoder *in, ls_table *chunk, ls_record_writer writers[2],
                            ls_error *err)
{
    opened_chunk opened;
    LS_TRY(bind_transforms(in, chunk, &opened, err));
    if (chunk->first_row == 0) LS_TRY(make_room(in, opened.bound_transforms, err));
    LS_TRY(begin_rows(in, chunk, &opened, in->sets[0], err));
    if (!in->how->trains) LS_TRY(count_drift(in, chunk, opened.bound_transforms, err));
    ls_split_walk walk = {&in->how->split, writers[1].next};
    for (size_t row = 0; row < chunk->rows; row++) {
        ls_record_writer *writer = &writers[ls_is_held_out(&walk, chunk->first_row + row)];
        ls_record_place place = {.examples = writer->examples, .index = writer->next};
        LS_TRY(ls_records_add(writer, &place.record, err));
        LS_TRY(write_row(in, &opened, row, place, err));
    }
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
                                  in->rows_done += chunk.rows, in->how->chunks->rows, err);
    ls_buffer_release(&writers[0].unwritten);
    ls_buffer_release(&writers[1].unwritten);
    ls_table_release(&chunk);
    return status;
}

static ls_status encode_all(encoder *in, ls_error *err)
{
    const ls_encode_request *how = in->how;
    in->extents = LS_NEW(&in->arena, ls_extent, in->count);
    LS_TRY(ls_arena_check(&in->arena, err));
    LS_TRY(settle_date_orders(in, err));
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
                  .drift_lock = PTHREAD_MUTEX_INITIALIZER,
                  .sets = {examples, held}};
    const ls_status status = encode_all(&in, err);
    ls_arena_release(&in.arena);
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
    LS_TRY(bind_transforms(&in->encoder, chunk, &opened, err));
    LS_TRY(begin_rows(&in->encoder, chunk, &opened, in->examples, err));
    for (size_t row = 0, at = in->first_row + chunk->first_row; row < chunk->rows; row++, at++) {
        const ls_record_place place = {
            .examples = in->examples, .index = at, .record = ls_examples_at(in->examples, 0, at)};
        LS_TRY(write_row(&in->encoder, &opened, row, place, err));
    }
    return LS_OK;
}

ls_status ls_encode_into(const ls_encode_request *how, const ls_examples *examples,
                         size_t first_row, ls_error *err)
{
    overwriting in = {.encoder = {.how = how, .count = how->recipe.features->transform_count},
                      .examples = examples,
                      .first_row = first_row};
    ls_status status = settle_date_orders(&in.encoder, err);
    if (status == LS_OK)
        status = ls_chunks_visit(how->chunks, NULL, how->filter, overwrite_chunk, &in, err);
    ls_arena_release(&in.encoder.arena);
    return status;
}
