#include "data/examples.h"

/* Pixels stay a quarter of the size, and are scaled as each batch is gathered. */
static bool stays_bytes(const ls_reading *reading)
{
    const ls_source *source = reading->source;
    return source->type == LS_NUMERIC_COLUMN && reading->values->type == LS_CELL_BYTE &&
           reading->values->width == source->width && source->mean == 0 &&
           source->knots.count == 0 && ls_feed_width(source, 1) == 1 &&
           source->clip >= (double)(255 * ls_source_scale(source));
}

static ls_status open_readings(ls_table *table, ls_recipe recipe, ls_arena *arena, ls_reading **out,
                               ls_error *err)
{
    const ls_features *features = recipe.features;
    *out = LS_NEW(arena, ls_reading, features->source_count);
    if (!*out) return ls_fail_memory(err);
    for (size_t i = 0; i < features->source_count; i++)
        LS_TRY(
            ls_reading_open(table, &features->sources[i], recipe.shuffle, arena, &(*out)[i], err));
    return LS_OK;
}

/* With readings, lists are as long as theirs are. */
static ls_status lay_out(ls_recipe recipe, const ls_reading *readings, ls_examples *examples,
                         ls_error *err)
{
    const size_t sources = recipe.features->source_count;
    ls_arena *arena = &examples->arena;
    examples->feed_count = sources + recipe.extra_count;
    examples->feeds = LS_NEW(arena, ls_feed, examples->feed_count);
    examples->widths = LS_NEW(arena, size_t, examples->feed_count);
    examples->offsets = LS_NEW(arena, size_t, examples->feed_count);
    LS_TRY(ls_arena_check(arena, err));
    for (size_t i = 0; i < examples->feed_count; i++) {
        if (i < sources) {
            const ls_source *source = &recipe.features->sources[i];
            examples->widths[i] =
                ls_feed_width(source, readings ? readings[i].width : source->width);
            if (readings && stays_bytes(&readings[i]))
                examples->feeds[i].byte_scale = ls_source_scale(source);
        } else {
            examples->widths[i] = recipe.extra_widths[i - sources];
        }
        examples->offsets[i] = examples->record_size;
        examples->record_size += examples->feeds[i].byte_scale != 0
                                     ? ls_round_up(examples->widths[i], sizeof(float))
                                     : examples->widths[i] * sizeof(float);
    }
    return LS_OK;
}

static ls_status fill(const ls_reading *readings, size_t count, size_t first_row,
                      const ls_examples *examples, ls_error *err)
{
    for (size_t feed = 0; feed < count; feed++)
        if (readings[feed].width > examples->widths[feed])
            return ls_fail(
                err, LS_BAD_DATA,
                "column '%s' has lists of %zu; give its feature column a 'shape' of at least that",
                readings[feed].source->key, readings[feed].width);
    /* Row by row, so that each record is written while it is in the cache. */
    for (size_t row = 0; row < readings->table->rows; row++) {
        for (size_t feed = 0; feed < count; feed++) {
            const ls_reading *reading = &readings[feed];
            void *out = ls_examples_at(examples, feed, first_row + row);
            if (examples->feeds[feed].byte_scale != 0)
                memcpy(out,
                       (const uint8_t *)reading->values->cells.data +
                           ls_reading_first_cell(reading, row),
                       reading->width);
            else
                LS_TRY(ls_reading_encode(reading, row, out, examples->widths[feed], err));
        }
    }
    return LS_OK;
}

static ls_status count_unseen(const ls_reading *readings, size_t count, ls_examples *examples,
                              ls_error *err)
{
    for (const ls_reading *each = readings; each < readings + count; each++) {
        if (each->unknown_cells == 0) continue;
        examples->unseen = ls_json_put(examples->unseen ? examples->unseen : json_object(),
                                       each->source->key, ls_json_count(each->unknown_cells));
        if (!examples->unseen) return ls_fail_memory(err);
    }
    return LS_OK;
}

ls_status ls_examples_allocate(ls_examples *examples, size_t rows, ls_error *err)
{
    examples->rows = rows;
    examples->records = ls_arena_alloc(&examples->arena, rows, examples->record_size);
    LS_TRY(ls_arena_check(&examples->arena, err));
    for (size_t i = 0; i < examples->feed_count; i++) {
        examples->feeds[i].data = examples->records + examples->offsets[i];
        examples->feeds[i].stride = examples->record_size;
    }
    return LS_OK;
}

ls_status ls_examples_lay_out(ls_recipe recipe, ls_examples *examples, ls_error *err)
{
    *examples = (ls_examples){0};
    return lay_out(recipe, NULL, examples, err);
}

ls_status ls_examples_fill(ls_table *table, const ls_features *features, size_t first_row,
                           const ls_examples *examples, ls_error *err)
{
    ls_arena arena = {0};
    ls_reading *readings = NULL;
    ls_status status = open_readings(table, (ls_recipe){features}, &arena, &readings, err);
    if (status == LS_OK) status = fill(readings, features->source_count, first_row, examples, err);
    ls_arena_release(&arena);
    return status;
}

ls_status ls_examples_encode(ls_table *table, ls_recipe recipe, ls_examples *examples,
                             ls_error *err)
{
    *examples = (ls_examples){0};
    ls_arena arena = {0};
    ls_reading *readings = NULL;
    ls_status status = open_readings(table, recipe, &arena, &readings, err);
    if (status == LS_OK) status = lay_out(recipe, readings, examples, err);
    if (status == LS_OK)
        status = count_unseen(readings, recipe.features->source_count, examples, err);
    if (status == LS_OK) status = ls_examples_allocate(examples, table->rows, err);
    if (status == LS_OK) status = fill(readings, recipe.features->source_count, 0, examples, err);
    ls_arena_release(&arena);
    return status;
}

void ls_examples_release(ls_examples *examples)
{
    json_decref(examples->unseen);
    ls_arena_release(&examples->arena);
    *examples = (ls_examples){0};
}
