#include "data/reading.h"

#include <inttypes.h>
#include <stdio.h>

#include "data/convert.h"
#include "data/hash.h"
#include "data/lists.h"

static int64_t id_of_text(const ls_reading *in, size_t word, ls_text text)
{
    const ls_source *source = in->source;
    if (source->type == LS_RAW_COLUMN) return (int64_t)ls_hash_text(text);
    const int32_t known = ls_dictionary_find(&source->vocabulary, text);
    const size_t size = ls_dictionary_size(&source->vocabulary);
    if (known >= 0) return known;
    in->unknown[word] = size > 0;
    if (source->id_count == size) return (int64_t)source->default_value;
    return (int64_t)(size + ls_hash_text(text) % (source->id_count - size));
}

static bool read_integer(const ls_reading *in, size_t word, ls_text text)
{
    int64_t value = -1;
    double number = 0;
    if (!ls_cell_integer(text, &value) &&
        !(ls_cell_number(in->table, text, &number) && isnan(number)))
        return false;
    if (value == LS_ABSENT && in->source->type == LS_RAW_COLUMN) return false;
    char digits[LS_NUMBER_TEXT_SIZE];
    (void)snprintf(digits, sizeof digits, "%" PRId64, value);
    in->by_word[word] = value == -1 ? LS_ABSENT
                        : in->source->type == LS_RAW_COLUMN
                            ? value
                            : id_of_text(in, word, ls_text_of(digits));
    return true;
}

static ls_status look_up_words(ls_reading *in, ls_arena *arena, ls_error *err)
{
    const ls_dictionary *words = &in->values->words;
    in->by_word = LS_NEW(arena, int64_t, ls_dictionary_size(words));
    in->unknown = LS_NEW(arena, bool, ls_dictionary_size(words));
    LS_TRY(ls_arena_check(arena, err));
    for (size_t i = 0; i < ls_dictionary_size(words); i++) {
        const ls_text text = ls_dictionary_at(words, i);
        if (!in->source->integers) in->by_word[i] = id_of_text(in, i, text);
        if (!in->source->integers || read_integer(in, i, text)) continue;
        for (size_t cell = 0; cell < in->table->rows * in->width; cell++)
            if (ls_word_at(in->values, cell) == (int32_t)i)
                return ls_fail_cell(
                    in->table, in->values, cell, err,
                    "'%.*s' is not a whole number below 2^63 in size, as the model takes here",
                    LS_QUOTED(text));
    }
    if (!memchr(in->unknown, true, ls_dictionary_size(words))) return LS_OK;
    for (size_t cell = 0; cell < in->table->rows * in->width; cell++)
        in->unknown_cells +=
            ls_word_at(in->values, cell) >= 0 && in->unknown[ls_word_at(in->values, cell)];
    return LS_OK;
}

static ls_status check_width(const ls_reading *in, ls_error *err)
{
    const ls_source *source = in->source;
    const size_t width = in->values->width;
    if (source->type == LS_RAW_COLUMN && !source->separator && width > 1)
        return ls_fail(err, LS_BAD_DATA,
                       "column '%s' holds lists and is crossed; declare it a list in --inputs",
                       source->key);
    if (source->type > LS_BUCKETIZED_COLUMN || width == source->width ||
        (source->separator && width < source->width))
        return LS_OK;
    return ls_fail(err, LS_BAD_DATA,
                   "%s: column '%s' has %zu values a row, and the model takes %zu",
                   ls_table_name(in->table), source->key, width, source->width);
}

static ls_status open_column(ls_table *table, const ls_source *source, ls_shuffle shuffle,
                             ls_arena *arena, ls_reading *in, ls_error *err)
{
    *in = (ls_reading){source, table};
    ls_column *column = NULL;
    LS_TRY(
        ls_table_require(table, source->key, "an input of the model", LS_BAD_DATA, &column, err));
    LS_TRY(ls_split_lists(table, &column, source->separator, err));
    const bool text = ls_source_reads_text(source);
    const bool dated = source->date_part != LS_NO_DATE;
    LS_TRY((text || dated ? ls_as_categories : ls_as_numbers)(table, column, &in->values, err));
    if (dated)
        LS_TRY(ls_date_numbers(table, in->values, source->date_part, source->date_order, arena,
                               &in->values, err));
    LS_TRY(check_width(in, err));
    if (shuffle.column && strcmp(shuffle.column, source->key) == 0) in->order = shuffle.rows;
    in->width = source->type <= LS_BUCKETIZED_COLUMN ? source->width : in->values->width;
    if (ls_source_gives_ids(source)) in->ids = LS_NEW(arena, int64_t, in->width);
    return text ? look_up_words(in, arena, err) : ls_arena_check(arena, err);
}

/* A list may be shorter than the model takes. */
static double number_at(const ls_reading *in, size_t first_cell, size_t index)
{
    return index < in->values->width ? ls_number_at(in->values, first_cell + index) : (double)NAN;
}

/* After the default and the normalizer. A missing number with no default stays NaN. */
static double prepared(const ls_source *source, size_t index, double value)
{
    if (isnan(value)) value = source->default_value;
    if (isnan(value) || source->normalizer.count == 0) return value;
    return ls_normalize(&source->normalizer, index, value);
}

/* The count of boundaries at or below the value. NaN takes the last bucket. */
static size_t bucket_of(const ls_source *source, float value)
{
    size_t low = 0, high = source->boundary_count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (value < source->boundaries[middle])
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static ls_status identity_of(const ls_reading *in, size_t cell, int64_t *id, ls_error *err)
{
    const ls_source *source = in->source;
    const double value = ls_number_at(in->values, cell);
    const bool whole = value == floor(value), has_default = !isnan(source->default_value);
    *id = LS_ABSENT;
    if (isnan(value) || value == -1) return LS_OK;
    const bool known = value >= 0 && value < (double)source->id_count;
    if (whole && (known || has_default || source->lenient)) {
        *id = (int64_t)(known ? value : has_default ? source->default_value : -1);
        return LS_OK;
    }
    char text[LS_NUMBER_TEXT_SIZE];
    ls_format_number(value, text);
    if (!whole)
        return ls_fail_cell(in->table, in->values, cell, err,
                            "%s is not a whole number, as an identity column needs", text);
    return ls_fail_cell(
        in->table, in->values, cell, err,
        "%s is not a whole number from 0 to %zu; raise 'num_buckets', or give a 'default_value'",
        text, source->id_count - 1);
}

/* Fills `ids`, for any source but a cross. */
static ls_status read_ids(const ls_reading *in, size_t row, ls_error *err)
{
    const ls_source *source = in->source;
    const size_t first = ls_reading_first_cell(in, row);
    for (size_t i = 0; i < in->width; i++) {
        if (source->type == LS_BUCKETIZED_COLUMN) {
            const float value = (float)prepared(source, i, number_at(in, first, i));
            in->ids[i] = (int64_t)(i * (source->boundary_count + 1) + bucket_of(source, value));
        } else if (source->type == LS_IDENTITY_COLUMN) {
            LS_TRY(identity_of(in, first + i, &in->ids[i], err));
        } else {
            const int32_t word = ls_word_at(in->values, first + i);
            in->ids[i] = word < 0 ? LS_ABSENT : in->by_word[word];
        }
    }
    /* In TensorFlow's crosses, the mark for a missing raw value is a value like any other. */
    if (source->type == LS_RAW_COLUMN && !source->separator && in->ids[0] == LS_ABSENT)
        in->ids[0] = source->integers ? -1 : (int64_t)ls_hash_text(ls_text_of(""));
    return LS_OK;
}

static size_t count_present(const ls_reading *in)
{
    size_t count = 0;
    for (size_t i = 0; i < in->width; i++)
        count += in->ids[i] != LS_ABSENT;
    return count;
}

/* Reads each key, and counts the tuples, up to just over the limit. */
static ls_status read_keys(const ls_reading *cross, size_t row, size_t *tuples, ls_error *err)
{
    *tuples = 1;
    for (size_t i = 0; i < cross->source->part_count; i++) {
        LS_TRY(read_ids(&cross->parts[i], row, err));
        *tuples = ls_min(*tuples * count_present(&cross->parts[i]), LS_LONGEST_CROSS + 1);
    }
    return LS_OK;
}

static ls_status open_cross(ls_table *table, ls_shuffle shuffle, ls_arena *arena, ls_reading *cross,
                            ls_error *err)
{
    const ls_source *source = cross->source;
    bool has_lists = false;
    for (size_t i = 0; i < source->part_count; i++) {
        LS_TRY(open_column(table, &source->parts[i], shuffle, arena, &cross->parts[i], err));
        has_lists |= cross->parts[i].width > 1;
    }
    for (size_t row = 0, tuples = 0; has_lists && row < table->rows; row++) {
        LS_TRY(read_keys(cross, row, &tuples, err));
        if (tuples > LS_LONGEST_CROSS)
            return ls_fail_cell(table, cross->parts->values,
                                ls_reading_first_cell(cross->parts, row), err,
                                "the cross '%s' has more than %d combinations here", source->name,
                                LS_LONGEST_CROSS);
        cross->width = ls_max(cross->width, tuples);
    }
    cross->ids = LS_NEW(arena, int64_t, cross->width);
    return ls_arena_check(arena, err);
}

ls_status ls_reading_open(ls_table *table, const ls_source *source, ls_shuffle shuffle,
                          ls_arena *arena, ls_reading *reading, ls_error *err)
{
    if (!source->parts && !source->weighed)
        return open_column(table, source, shuffle, arena, reading, err);
    ls_reading *parts = LS_NEW(arena, ls_reading, ls_max(source->part_count, 1));
    if (!parts) return ls_fail_memory(err);
    if (source->parts) {
        *reading = (ls_reading){source, table, .width = 1, .parts = parts};
        return open_cross(table, shuffle, arena, reading, err);
    }
    /* Ids and their weights make sense only together, so they move together. */
    LS_TRY(open_column(table, source->weighed, shuffle, arena, parts, err));
    LS_TRY(open_column(table, source, (ls_shuffle){0}, arena, reading, err));
    reading->parts = parts;
    reading->order = parts->order;
    reading->width = parts->width;
    return LS_OK;
}

static ls_status read_cross(const ls_reading *cross, size_t row, ls_error *err)
{
    size_t tuples = 0, count = 1;
    LS_TRY(read_keys(cross, row, &tuples, err));
    int64_t *hashes = cross->ids;
    hashes[0] = (int64_t)cross->source->hash_key;
    for (size_t part = 0; tuples > 0 && part < cross->source->part_count; part++) {
        const ls_reading *key = &cross->parts[part];
        /* From the back, so that each hash is read before its place is taken. */
        size_t from = count, to = count *= count_present(key);
        while (from-- > 0) {
            const uint64_t hash = (uint64_t)hashes[from];
            for (size_t i = key->width; i-- > 0;)
                if (key->ids[i] != LS_ABSENT)
                    hashes[--to] = (int64_t)ls_hash_join(hash, (uint64_t)key->ids[i]);
        }
    }
    for (size_t i = 0; i < cross->width; i++)
        hashes[i] =
            i < tuples ? (int64_t)((uint64_t)hashes[i] % cross->source->id_count) : LS_ABSENT;
    return LS_OK;
}

/* Straight between the knots, and level beyond them. */
static double score_of(const ls_source *source, double x)
{
    const double *knots = source->knots.list, *scores = source->scores.list;
    size_t low = 0, high = source->knots.count - 1;
    while (high - low > 1) {
        const size_t middle = (low + high) / 2;
        *(x < knots[middle] ? &high : &low) = middle;
    }
    return scores[low] + (scores[high] - scores[low]) * ls_ramp(x, knots[low], knots[high]);
}

static void encode_curves(const ls_source *source, double x, float *out)
{
    const double *edges = source->ramp_edges.list;
    if (source->knots.count > 0) *out = (float)score_of(source, x);
    out += 1 + source->missing_flag;
    for (size_t i = 0; i < source->ramp_centers.count; i++)
        out[i] = (float)((ls_ramp(x, edges[i], edges[i + 1]) - source->ramp_centers.list[i]) *
                         LS_RAMP_HEIGHT);
}

static ls_status refuse_number(const ls_reading *in, size_t cell, double given, ls_error *err)
{
    if (isnan(given)) given = in->source->default_value;
    if (isnan(given))
        return ls_fail_cell(in->table, in->values, cell, err,
                            "the value is missing, and this model takes the column's numbers "
                            "with no default; fill it in, or train with --numeric-encoding "
                            "standard or a 'default_value'");
    char text[LS_NUMBER_TEXT_SIZE];
    ls_format_number(given, text);
    return ls_fail_cell(in->table, in->values, cell, err,
                        "the column's 'normalizer' gives no finite number for %s; mend the value, "
                        "or bound it first with a step such as {maximum: 0}",
                        text);
}

static ls_status encode_numbers(const ls_reading *in, size_t row, float *out, ls_error *err)
{
    const ls_source *source = in->source;
    const float scale = ls_source_scale(source), clip = (float)source->clip;
    const size_t first = ls_reading_first_cell(in, row);
    for (size_t i = 0; i < source->width; i++) {
        const double given = number_at(in, first, i), value = prepared(source, i, given);
        if (source->missing_flag) out[source->width + i] = isnan(given) ? 1.0F : 0.0F;
        if (isnan(value) || (isinf(value) && source->normalizer.count > 0))
            return refuse_number(in, first, given, err);
        const float score = (float)(value - source->mean) * scale;
        out[i] = score > clip ? clip : score < -clip ? -clip : score;
        if (source->width == 1) encode_curves(source, value, out);
    }
    return LS_OK;
}

static ls_status encode_weights(const ls_reading *in, size_t row, float *out, size_t width,
                                ls_error *err)
{
    const ls_reading *ids = in->parts;
    const size_t first = ls_reading_first_cell(in, row);
    LS_TRY(read_ids(ids, row, err));
    const size_t count = count_present(ids);
    for (size_t i = 0; i < ls_max(width, in->values->width); i++) {
        const double weight = number_at(in, first, i);
        const bool present = i < ids->width && ids->ids[i] != LS_ABSENT;
        /* A weight beside a missing value does no harm, but one too many shifts the others. */
        const bool extra = !present && count > 0 && weight != 0 && !isnan(weight) &&
                           (in->source->separator || i >= ids->width);
        if (extra || (present && isnan(weight)))
            return ls_fail_cell(in->table, in->values, first, err,
                                "give one weight for each value of column '%s', which has %zu here",
                                ids->source->key, count);
        if (i < width) out[i] = present ? (float)weight : 0;
    }
    return LS_OK;
}

ls_status ls_reading_encode(const ls_reading *reading, size_t row, void *out, size_t width,
                            ls_error *err)
{
    const ls_source *source = reading->source;
    if (source->type == LS_NUMERIC_COLUMN) return encode_numbers(reading, row, out, err);
    if (source->type == LS_WEIGHTED_COLUMN) return encode_weights(reading, row, out, width, err);
    LS_TRY((source->parts ? read_cross : read_ids)(reading, row, err));
    for (size_t i = 0; i < width; i++)
        ((int32_t *)out)[i] =
            i < reading->width && reading->ids[i] >= 0 ? (int32_t)reading->ids[i] : -1;
    return LS_OK;
}
