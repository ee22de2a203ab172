#include "data/encode/encoder.h"

#include <pthread.h>

#include "base/os/parallel.h"
#include "data/io/budget.h"
#include "data/schema/date_guess.h"

/* A part, what it is converted to, and room to spare. */
enum { BYTES_PER_THREAD = 32 << 20 };

typedef struct encoder {
    const ls_encoding *how;
    size_t count; /* of sources */
    ls_extent *extents;
    ls_date_order *date_orders; /* by key; NULL if no source reads dates */
    pthread_mutex_t drift_lock;
    ls_examples *sets[2]; /* by whether a row is held out */
    ls_arena arena;
} encoder;

/* One part on its way to records. */
typedef struct opened_part {
    ls_reading *readings; /* by source */
    void *notes;          /* of the extras */
} opened_part;

static bool stays_bytes(const ls_reading *reading)
{
    const ls_source *source = reading->source;
    return source->type == LS_NUMERIC_COLUMN && reading->values->type == LS_CELL_BYTE &&
           reading->values->width == source->width && source->mean == 0 &&
           source->normalizer.count == 0 && source->knots.count == 0 &&
           ls_feed_width(source, 1) == 1 && source->clip >= (double)(255 * ls_source_scale(source));
}

/* The option comes first, then the model's order, and then what the dates themselves show. */
static ls_status settle_date_order(encoder *in, const ls_source *source, bool **settled,
                                   ls_error *err)
{
    const size_t keys = ls_dictionary_size(&in->how->recipe.features->keys);
    if (source->date_part == LS_NO_DATE) return LS_OK;
    if (!in->date_orders) {
        in->date_orders = LS_NEW(&in->arena, ls_date_order, keys);
        *settled = LS_NEW(&in->arena, bool, keys);
    }
    if (!in->date_orders || !*settled) return ls_fail_memory(err);
    if ((*settled)[source->key_number]) return LS_OK;
    (*settled)[source->key_number] = true;
    ls_date_order *order = &in->date_orders[source->key_number];
    *order = ls_given_date_order(in->how->settings);
    if (*order == LS_ORDER_UNKNOWN) *order = source->date_style.order;
    if (*order != LS_ORDER_UNKNOWN) return LS_OK;
    return ls_find_date_order(in->how->parts, source->key, order, err);
}

static ls_status settle_date_orders(encoder *in, ls_error *err)
{
    bool *settled = NULL;
    for (size_t i = 0; i < in->count; i++) {
        const ls_source *source = &in->how->recipe.features->sources[i];
        LS_TRY(settle_date_order(in, source, &settled, err));
        for (size_t part = 0; part < source->part_count; part++)
            LS_TRY(settle_date_order(in, &source->parts[part], &settled, err));
    }
    return LS_OK;
}

static ls_status open_readings(const encoder *in, ls_table *part, opened_part *opened,
                               ls_error *err)
{
    *opened = (opened_part){LS_NEW(&part->arena, ls_reading, in->count)};
    if (!opened->readings) return ls_fail_memory(err);
    for (size_t i = 0; i < in->count; i++)
        LS_TRY(ls_reading_open(part, &in->how->recipe.features->sources[i],
                               (ls_reading_options){in->how->shuffle, in->date_orders},
                               &part->arena, &opened->readings[i], err));
    return LS_OK;
}

static void widen(encoder *in, const ls_reading *readings)
{
    for (size_t i = 0; i < in->count; i++)
        in->extents[i] =
            (ls_extent){ls_max(in->extents[i].width, readings[i].width), stays_bytes(&readings[i])};
}

static ls_status measure_part(void *context, ls_table *part, ls_error *err)
{
    opened_part opened;
    LS_TRY(open_readings(context, part, &opened, err));
    widen(context, opened.readings);
    return LS_OK;
}

static bool may_have_lists(const ls_encoding *how)
{
    const ls_features *features = how->recipe.features;
    const ls_table *outline = ls_parts_outline(how->parts);
    for (size_t i = 0; i < ls_dictionary_size(&features->keys); i++) {
        const char *key = ls_dictionary_at(&features->keys, i).bytes;
        const ls_column *column = ls_table_find(outline, key);
        if (ls_features_use(features, key)->list.separator || (column && column->joined_by))
            return true;
    }
    return false;
}

static ls_status make_room(encoder *in, const ls_reading *readings, ls_error *err)
{
    const ls_encoding *how = in->how;
    const size_t rows[] = {how->parts->rows - how->split.count, how->split.count};
    widen(in, readings);
    for (size_t i = 0; i < LS_COUNT(rows) && rows[i] > 0; i++) {
        LS_TRY(ls_examples_lay_out(how->recipe, in->extents, in->sets[i], err));
        LS_TRY(ls_examples_reserve(in->sets[i], rows[i], how->settings, err));
    }
    return LS_OK;
}

/* Row by row, so that each record is written while it is in the cache. */
static ls_status write_row(const encoder *in, const opened_part *opened, size_t row,
                           ls_record_place place, ls_error *err)
{
    const ls_examples *examples = place.examples;
    for (size_t feed = 0; feed < in->count; feed++) {
        const ls_reading *reading = &opened->readings[feed];
        char *out = place.record + examples->offsets[feed];
        if (examples->feeds[feed].byte_scale != 0)
            memcpy(out,
                   (const uint8_t *)reading->values->cells.data +
                       ls_reading_first_cell(reading, row),
                   reading->width);
        else
            LS_TRY(ls_reading_encode(reading, row, out, examples->widths[feed], err));
    }
    const ls_extras extras = in->how->extras;
    if (extras.write) extras.write(extras.context, opened->notes, row, place);
    return LS_OK;
}

static ls_status begin_rows(const encoder *in, ls_table *part, opened_part *opened,
                            const ls_examples *examples, ls_error *err)
{
    for (size_t feed = 0; feed < in->count; feed++)
        if (opened->readings[feed].width > examples->widths[feed])
            return ls_fail(
                err, LS_BAD_DATA,
                "column '%s' has lists of %zu; give its feature column a 'shape' of at least that",
                opened->readings[feed].source->key, opened->readings[feed].width);
    const ls_extras extras = in->how->extras;
    return extras.begin ? extras.begin(extras.context, part, &opened->notes, err) : LS_OK;
}

static ls_status count_drift(encoder *in, ls_table *part, const ls_reading *readings, ls_error *err)
{
    ls_examples *examples = in->sets[0];
    const bool first = part->first_row == 0;
    ls_arena *arena = first ? &examples->arena : &part->arena;
    const ls_drift own = ls_drift_begin(in->how->recipe.features, arena);
    LS_TRY(ls_arena_check(arena, err));
    for (size_t i = 0; i < in->count; i++)
        ls_drift_count(own, &readings[i]);
    if (first) {
        examples->drift = own;
        return LS_OK;
    }
    (void)pthread_mutex_lock(&in->drift_lock);
    ls_drift_add(examples->drift, own);
    (void)pthread_mutex_unlock(&in->drift_lock);
    return LS_OK;
}

static ls_status write_rows(encoder *in, ls_table *part, ls_record_writer writers[2], ls_error *err)
{
    opened_part opened;
    LS_TRY(open_readings(in, part, &opened, err));
    if (part->first_row == 0) LS_TRY(make_room(in, opened.readings, err));
    LS_TRY(begin_rows(in, part, &opened, in->sets[0], err));
    if (!in->how->trains) LS_TRY(count_drift(in, part, opened.readings, err));
    ls_split_walk walk = {&in->how->split, writers[1].next};
    for (size_t row = 0; row < part->rows; row++) {
        ls_record_writer *writer = &writers[ls_is_held_out(&walk, part->first_row + row)];
        ls_record_place place = {writer->examples, writer->next};
        LS_TRY(ls_records_add(writer, &place.record, err));
        LS_TRY(write_row(in, &opened, row, place, err));
    }
    LS_TRY(ls_records_flush(&writers[0], err));
    return ls_records_flush(&writers[1], err);
}

static ls_status encode_part(void *context, size_t index, ls_error *err)
{
    encoder *in = context;
    ls_table part;
    ls_status status = ls_parts_load(in->how->parts, index, NULL, in->how->filter, &part, err);
    const size_t held = ls_held_before(&in->how->split, part.first_row);
    ls_record_writer writers[] = {{in->sets[0], part.first_row - held}, {in->sets[1], held}};
    if (status == LS_OK) status = write_rows(in, &part, writers, err);
    ls_buffer_release(&writers[0].unwritten);
    ls_buffer_release(&writers[1].unwritten);
    ls_table_release(&part);
    return status;
}

static ls_status encode_all(encoder *in, ls_error *err)
{
    const ls_encoding *how = in->how;
    in->extents = LS_NEW(&in->arena, ls_extent, in->count);
    LS_TRY(ls_arena_check(&in->arena, err));
    LS_TRY(settle_date_orders(in, err));
    if (how->parts->count > 1 && may_have_lists(how))
        LS_TRY(ls_parts_visit(how->parts, NULL, how->filter, measure_part, in, err));
    LS_TRY(encode_part(in, 0, err));
    if (how->parts->count > 1)
        LS_TRY(ls_parallel_for(ls_encoding_threads(how->settings, BYTES_PER_THREAD),
                               (ls_range){1, how->parts->count - 1}, encode_part, in, err));
    return LS_OK;
}

ls_status ls_encode(const ls_encoding *how, ls_examples *examples, ls_examples *held, ls_error *err)
{
    *examples = (ls_examples){0};
    if (held) *held = (ls_examples){0};
    encoder in = {how, how->recipe.features->source_count, .drift_lock = PTHREAD_MUTEX_INITIALIZER,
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

static ls_status overwrite_part(void *context, ls_table *part, ls_error *err)
{
    overwriting *in = context;
    opened_part opened;
    LS_TRY(open_readings(&in->encoder, part, &opened, err));
    LS_TRY(begin_rows(&in->encoder, part, &opened, in->examples, err));
    for (size_t row = 0, at = in->first_row + part->first_row; row < part->rows; row++, at++) {
        const ls_record_place place = {in->examples, at, ls_examples_at(in->examples, 0, at)};
        LS_TRY(write_row(&in->encoder, &opened, row, place, err));
    }
    return LS_OK;
}

ls_status ls_encode_into(const ls_encoding *how, const ls_examples *examples, size_t first_row,
                         ls_error *err)
{
    overwriting in = {{how, how->recipe.features->source_count}, examples, first_row};
    ls_status status = settle_date_orders(&in.encoder, err);
    if (status == LS_OK)
        status = ls_parts_visit(how->parts, NULL, how->filter, overwrite_part, &in, err);
    ls_arena_release(&in.encoder.arena);
    return status;
}
