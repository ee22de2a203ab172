#include "data/examples.h"

#include <stdlib.h>

#include "data/convert.h"

/* One feature on its way into the examples. */
typedef struct encoder {
    const ls_table *table;
    const ls_feature *feature;
    const ls_column *values;
    const ls_examples *examples;
    size_t feed, first_row; /* of the examples, for the table's first */
} encoder;

static float scale_of(const ls_feature *feature)
{
    return (float)(1 / feature->deviation);
}

/* Pixels stay a quarter of the size, and are scaled as each batch is gathered. */
static bool stays_bytes(const ls_feature *feature, const ls_column *values)
{
    return feature->encoding == LS_ENCODE_NUMBER && values->type == LS_CELL_BYTE &&
           feature->mean == 0 && !feature->missing_flag &&
           feature->clip >= (double)(255 * scale_of(feature));
}

static ls_status encode_numbers(const encoder *in, size_t row, ls_error *err)
{
    const ls_feature *feature = in->feature;
    const float scale = scale_of(feature), clip = (float)feature->clip;
    float *out = ls_examples_at(in->examples, in->feed, in->first_row + row);
    for (size_t i = 0, cell = row * feature->width; i < feature->width; i++, cell++) {
        double value = ls_number_at(in->values, cell);
        if (feature->missing_flag) out[feature->width + i] = isnan(value) ? 1.0F : 0.0F;
        if (isnan(value)) value = feature->default_value;
        if (isnan(value))
            return ls_fail_cell(in->table, in->values, cell, err,
                                "the value is missing, and this model takes the column's numbers "
                                "with no default; fill it in, or train with --numeric-encoding "
                                "standard or a 'default_value'");
        const float score = (float)(value - feature->mean) * scale;
        out[i] = score > clip ? clip : score < -clip ? -clip : score;
    }
    return LS_OK;
}

/* The count of boundaries at or below the value. A missing one takes the last bucket. */
static size_t bucket_of(const ls_feature *feature, float value)
{
    size_t low = 0, high = feature->boundary_count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (value < feature->boundaries[middle])
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static ls_status identity_of(const encoder *in, size_t cell, int32_t *id, ls_error *err)
{
    const ls_feature *feature = in->feature;
    double value = ls_number_at(in->values, cell);
    *id = -1;
    if (isnan(value) || value == -1) return LS_OK;
    char text[LS_NUMBER_TEXT_SIZE];
    const bool whole = value == floor(value);
    if (!whole || value < 0 || value >= (double)feature->id_count) {
        ls_format_number(value, text);
        value = feature->default_value;
        if (whole && isnan(value) && feature->dimension == 0) return LS_OK;
        if (!whole || isnan(value))
            return ls_fail_cell(in->table, in->values, cell, err,
                                "%s is not a whole number from 0 to %zu; raise 'num_buckets', or "
                                "give a 'default_value'",
                                text, feature->id_count - 1);
    }
    *id = (int32_t)value;
    return LS_OK;
}

/* `word_ids` gives the vocabulary's id for each of the column's words. */
static ls_status encode_ids(const encoder *in, size_t row, const int32_t *word_ids, ls_error *err)
{
    const ls_feature *feature = in->feature;
    int32_t *out = ls_examples_at(in->examples, in->feed, in->first_row + row);
    for (size_t i = in->values->width; i < in->examples->widths[in->feed]; i++)
        out[i] = -1;
    for (size_t i = 0, cell = row * in->values->width; i < in->values->width; i++, cell++) {
        if (word_ids)
            out[i] = ls_word_at(in->values, cell) < 0 ? -1 : word_ids[ls_word_at(in->values, cell)];
        else if (feature->encoding == LS_ENCODE_BUCKET)
            out[i] = (int32_t)(i * (feature->boundary_count + 1) +
                               bucket_of(feature, (float)ls_number_at(in->values, cell)));
        else
            LS_TRY(identity_of(in, cell, &out[i], err));
    }
    return LS_OK;
}

static int32_t *look_up_words(const ls_feature *feature, const ls_dictionary *words)
{
    int32_t *ids = calloc(ls_dictionary_size(words) + 1, sizeof *ids);
    for (size_t i = 0; ids && i < ls_dictionary_size(words); i++) {
        ids[i] = ls_dictionary_find(&feature->vocabulary, ls_dictionary_at(words, i));
        if (ids[i] < 0) ids[i] = (int32_t)feature->default_value;
    }
    return ids;
}

static ls_status encode(const encoder *in, ls_error *err)
{
    int32_t *word_ids = NULL;
    if (in->feature->encoding == LS_ENCODE_VOCABULARY) {
        word_ids = look_up_words(in->feature, &in->values->words);
        if (!word_ids) return ls_fail_memory(err);
    }
    const size_t width = in->values->width;
    ls_status status = LS_OK;
    for (size_t row = 0; row < in->table->rows && status == LS_OK; row++) {
        if (in->examples->feeds[in->feed].byte_scale != 0)
            memcpy(ls_examples_at(in->examples, in->feed, in->first_row + row),
                   (const uint8_t *)in->values->cells.data + row * width, width);
        else if (in->feature->encoding == LS_ENCODE_NUMBER)
            status = encode_numbers(in, row, err);
        else
            status = encode_ids(in, row, word_ids, err);
    }
    free(word_ids);
    return status;
}

static ls_status find_values(ls_table *table, const ls_feature *feature, const ls_column **out,
                             ls_error *err)
{
    ls_column *column = NULL;
    LS_TRY(
        ls_table_require(table, feature->key, "an input of the model", LS_BAD_DATA, &column, err));
    if (feature->encoding <= LS_ENCODE_BUCKET && column->width != feature->width)
        return ls_fail(err, LS_BAD_DATA,
                       "%s: column '%s' has %zu values a row, and the model takes %zu",
                       ls_table_name(table), feature->key, column->width, feature->width);
    return (feature->encoding == LS_ENCODE_VOCABULARY ? ls_as_categories
                                                      : ls_as_numbers)(table, column, out, err);
}

/* With a table, lists are as long as its are. */
static ls_status lay_out(ls_table *table, const ls_features *features, ls_examples *examples,
                         ls_error *err)
{
    ls_arena *arena = &examples->arena;
    examples->feeds = LS_NEW(arena, ls_feed, examples->feed_count);
    examples->widths = LS_NEW(arena, size_t, examples->feed_count);
    examples->offsets = LS_NEW(arena, size_t, examples->feed_count);
    LS_TRY(ls_arena_check(arena, err));
    for (size_t i = 0; i < examples->feed_count; i++) {
        examples->widths[i] = 1;
        if (i < features->count) {
            const ls_feature *feature = &features->list[i];
            const ls_column *values = NULL;
            if (table) LS_TRY(find_values(table, feature, &values, err));
            examples->widths[i] =
                (values ? values->width : feature->width) * (feature->missing_flag ? 2 : 1);
            if (values && stays_bytes(feature, values))
                examples->feeds[i].byte_scale = scale_of(feature);
        }
        examples->offsets[i] = examples->record_size;
        examples->record_size += examples->feeds[i].byte_scale != 0
                                     ? ls_round_up(examples->widths[i], sizeof(float))
                                     : examples->widths[i] * sizeof(float);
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

ls_status ls_examples_lay_out(const ls_features *features, size_t extra, ls_examples *examples,
                              ls_error *err)
{
    *examples = (ls_examples){.feed_count = features->count + extra};
    return lay_out(NULL, features, examples, err);
}

ls_status ls_examples_fill(ls_table *table, const ls_features *features, size_t first_row,
                           const ls_examples *examples, ls_error *err)
{
    for (size_t i = 0; i < features->count; i++) {
        const ls_feature *feature = &features->list[i];
        const ls_column *values = NULL;
        LS_TRY(find_values(table, feature, &values, err));
        if (values->width > examples->widths[i])
            return ls_fail(
                err, LS_BAD_DATA,
                "column '%s' has lists of %zu; give its feature column a 'shape' of at least that",
                feature->key, values->width);
        LS_TRY(encode(&(encoder){table, feature, values, examples, i, first_row}, err));
    }
    return LS_OK;
}

ls_status ls_examples_encode(ls_table *table, const ls_features *features, size_t extra,
                             ls_examples *examples, ls_error *err)
{
    *examples = (ls_examples){.feed_count = features->count + extra};
    LS_TRY(lay_out(table, features, examples, err));
    LS_TRY(ls_examples_allocate(examples, table->rows, err));
    return ls_examples_fill(table, features, 0, examples, err);
}

void ls_examples_release(ls_examples *examples)
{
    ls_arena_release(&examples->arena);
    *examples = (ls_examples){0};
}
