#include "data/encoding.h"

typedef struct encoder {
    const ls_encoding *how;
    size_t count;         /* of sources */
    ls_reading *readings; /* of the part in hand */
    ls_extent *extents;
    size_t *unseen;
    ls_examples *sets[2]; /* by whether a row is held out */
    ls_split_walk walk;
    ls_arena arena;
} encoder;

static bool stays_bytes(const ls_reading *reading)
{
    const ls_source *source = reading->source;
    return source->type == LS_NUMERIC_COLUMN && reading->values->type == LS_CELL_BYTE &&
           reading->values->width == source->width && source->mean == 0 &&
           source->knots.count == 0 && ls_feed_width(source, 1) == 1 &&
           source->clip >= (double)(255 * ls_source_scale(source));
}

static ls_status open_readings(encoder *in, ls_table *part, ls_error *err)
{
    in->readings = LS_NEW(&part->arena, ls_reading, in->count);
    if (!in->readings) return ls_fail_memory(err);
    for (size_t i = 0; i < in->count; i++)
        LS_TRY(ls_reading_open(part, &in->how->recipe.features->sources[i], in->how->shuffle,
                               &part->arena, &in->readings[i], err));
    return LS_OK;
}

static void widen(encoder *in)
{
    for (size_t i = 0; i < in->count; i++)
        in->extents[i] = (ls_extent){ls_max(in->extents[i].width, in->readings[i].width),
                                     stays_bytes(&in->readings[i])};
}

static ls_status measure_part(void *context, ls_table *part, ls_error *err)
{
    LS_TRY(open_readings(context, part, err));
    widen(context);
    return LS_OK;
}

static bool may_have_lists(const ls_encoding *how)
{
    const ls_features *features = how->recipe.features;
    const ls_table *outline = ls_parts_outline(how->parts);
    for (size_t i = 0; i < ls_dictionary_size(&features->keys); i++) {
        const char *key = ls_dictionary_at(&features->keys, i).bytes;
        const ls_column *column = ls_table_find(outline, key);
        if (ls_features_use(features, key)->separator || (column && column->joined_by)) return true;
    }
    return false;
}

static ls_status make_room(encoder *in, ls_error *err)
{
    const ls_encoding *how = in->how;
    const size_t rows[] = {how->parts->rows - how->split.count, how->split.count};
    widen(in);
    for (size_t i = 0; i < LS_COUNT(rows) && rows[i] > 0; i++) {
        LS_TRY(ls_examples_lay_out(how->recipe, in->extents, in->sets[i], err));
        LS_TRY(ls_examples_reserve(in->sets[i], rows[i], how->settings, err));
    }
    return LS_OK;
}

/* Row by row, so that each record is written while it is in the cache. */
static ls_status write_row(const encoder *in, size_t row, const ls_examples *examples, char *record,
                           ls_error *err)
{
    for (size_t feed = 0; feed < in->count; feed++) {
        const ls_reading *reading = &in->readings[feed];
        char *out = record + examples->offsets[feed];
        if (examples->feeds[feed].byte_scale != 0)
            memcpy(out,
                   (const uint8_t *)reading->values->cells.data +
                       ls_reading_first_cell(reading, row),
                   reading->width);
        else
            LS_TRY(ls_reading_encode(reading, row, out, examples->widths[feed], err));
    }
    const ls_extras extras = in->how->extras;
    if (extras.write) extras.write(extras.context, row, examples, record);
    return LS_OK;
}

static ls_status begin_rows(const encoder *in, ls_table *part, const ls_examples *examples,
                            ls_error *err)
{
    for (size_t feed = 0; feed < in->count; feed++)
        if (in->readings[feed].width > examples->widths[feed])
            return ls_fail(
                err, LS_BAD_DATA,
                "column '%s' has lists of %zu; give its feature column a 'shape' of at least that",
                in->readings[feed].source->key, in->readings[feed].width);
    const ls_extras extras = in->how->extras;
    return extras.begin ? extras.begin(extras.context, part, err) : LS_OK;
}

static ls_status encode_part(void *context, ls_table *part, ls_error *err)
{
    encoder *in = context;
    LS_TRY(open_readings(in, part, err));
    if (part->first_row == 0) LS_TRY(make_room(in, err));
    LS_TRY(begin_rows(in, part, in->sets[0], err));
    for (size_t i = 0; i < in->count; i++)
        in->unseen[i] += in->readings[i].unknown_cells;
    for (size_t row = 0; row < part->rows; row++) {
        ls_examples *set = in->sets[ls_is_held_out(&in->walk, part->first_row + row)];
        char *record = NULL;
        LS_TRY(ls_examples_add(set, &record, err));
        LS_TRY(write_row(in, row, set, record, err));
    }
    return LS_OK;
}

static ls_status encode_all(encoder *in, ls_error *err)
{
    const ls_encoding *how = in->how;
    in->extents = LS_NEW(&in->arena, ls_extent, in->count);
    in->unseen = LS_NEW(&in->arena, size_t, in->count);
    LS_TRY(ls_arena_check(&in->arena, err));
    if (how->parts->count > 1 && may_have_lists(how))
        LS_TRY(ls_parts_visit(how->parts, NULL, how->filter, measure_part, in, err));
    LS_TRY(ls_parts_visit(how->parts, NULL, how->filter, encode_part, in, err));
    json_t **unseen = &in->sets[0]->unseen;
    for (size_t i = 0; i < in->count; i++) {
        if (in->unseen[i] == 0) continue;
        *unseen = ls_json_put(*unseen ? *unseen : json_object(),
                              how->recipe.features->sources[i].key, ls_json_count(in->unseen[i]));
        if (!*unseen) return ls_fail_memory(err);
    }
    LS_TRY(ls_examples_finish(in->sets[0], err));
    return in->sets[1] ? ls_examples_finish(in->sets[1], err) : LS_OK;
}

ls_status ls_encode(const ls_encoding *how, ls_examples *examples, ls_examples *held, ls_error *err)
{
    *examples = (ls_examples){0};
    if (held) *held = (ls_examples){0};
    encoder in = {how, how->recipe.features->source_count, .sets = {examples, held},
                  .walk = {&how->split}};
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
    LS_TRY(open_readings(&in->encoder, part, err));
    LS_TRY(begin_rows(&in->encoder, part, in->examples, err));
    for (size_t row = 0; row < part->rows; row++)
        LS_TRY(write_row(&in->encoder, row, in->examples,
                         ls_examples_at(in->examples, 0, in->first_row + part->first_row + row),
                         err));
    return LS_OK;
}

ls_status ls_encode_into(const ls_encoding *how, const ls_examples *examples, size_t first_row,
                         ls_error *err)
{
    overwriting in = {{how, how->recipe.features->source_count}, examples, first_row};
    return ls_parts_visit(how->parts, NULL, how->filter, overwrite_part, &in, err);
}
