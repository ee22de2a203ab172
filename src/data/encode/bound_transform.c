#include "data/encode/bound_transform.h"

#include <inttypes.h>
#include <stdio.h>

#include "data/columns/curves.h"
#include "data/table/convert.h"
#include "data/table/lists.h"
#include "data/values/hash.h"
#include "data/values/plain_text.h"

/* Looks up a column's distinct words. */
typedef struct lookup {
    ls_reading *reading;
    ls_buffer plain, canonical;
} lookup;

static bool means_missing(ls_text text)
{
    return ls_spells_missing(text) || ls_text_is_word(text, "none") || ls_text_is_word(text, "nat");
}

/* False when out of memory. */
static bool look_up(lookup *self, size_t word, ls_text text)
{
    ls_reading *in = self->reading;
    const ls_source *source = in->source;
    const size_t size = ls_dictionary_size(&source->vocabulary);
    int32_t known = -1;
    if ((source->joins_accents && !ls_make_plain(&text, &self->plain)) ||
        (size > 0 && !ls_spellings_find(&source->spellings, &source->vocabulary, text,
                                        &self->canonical, &known)))
        return false;
    int64_t *id = &in->by_word[word];
    *id = known;
    if (known >= 0) return true;
    if (source->by_value && (size > 0 ? means_missing(text) : ls_spells_missing(text))) {
        *id = in->blank;
        return true;
    }
    in->unknown[word] = size > 0;
    if (source->by_value && !ls_make_canonical(&text, source->folding, &self->canonical))
        return false;
    *id = source->type == LS_RAW_COLUMN ? (int64_t)ls_hash_text(text)
          : source->id_count == size
              ? (int64_t)source->default_value
              : (int64_t)(size + ls_hash_text(text) % (source->id_count - size));
    return true;
}

static bool read_integer(const ls_reading *in, ls_text text, int64_t *value)
{
    double number = 0;
    *value = ls_text_is_word(text, "true");
    if (*value == 1 || ls_text_is_word(text, "false")) return true;
    if (ls_cell_integer(text, value))
        return *value != LS_ABSENT || in->source->type != LS_RAW_COLUMN;
    *value = -1;
    return ls_cell_number(in->table, text, &number) && isnan(number);
}

static ls_status look_up_integer(lookup *self, size_t word, ls_text text, ls_error *err)
{
    ls_reading *in = self->reading;
    int64_t value = -1;
    if (!read_integer(in, text, &value))
        for (size_t cell = 0; cell < in->table->rows * in->width; cell++)
            if (ls_word_at(in->values, cell) == (int32_t)word)
                return ls_fail_cell(
                    in->table, in->values, cell, err,
                    "'%.*s' is not a whole number below 2^63 in size, as the model takes here",
                    LS_QUOTED(text));
    in->by_word[word] = value == -1 ? LS_ABSENT : value;
    if (value == -1 || in->source->type == LS_RAW_COLUMN) return LS_OK;
    char digits[LS_NUMBER_TEXT_SIZE];
    (void)snprintf(digits, sizeof digits, "%" PRId64, value);
    return look_up(self, word, ls_text_of(digits)) ? LS_OK : ls_fail_memory(err);
}

static ls_status look_up_words(ls_reading *in, ls_arena *arena, ls_error *err)
{
    const ls_source *source = in->source;
    const ls_dictionary *words = &in->values->words;
    in->by_word = LS_NEW(arena, int64_t, ls_dictionary_size(words));
    in->unknown = LS_NEW(arena, bool, ls_dictionary_size(words));
    in->blank = source->missing_value && in->width == 1
                    ? ls_dictionary_find(&source->vocabulary, ls_text_of(source->missing_value))
                    : LS_ABSENT;
    lookup self = {.reading = in};
    ls_status status = ls_arena_check(arena, err);
    for (size_t i = 0; status == LS_OK && i < ls_dictionary_size(words); i++) {
        const ls_text text = ls_dictionary_at(words, i);
        status = source->integers          ? look_up_integer(&self, i, text, err)
                 : look_up(&self, i, text) ? LS_OK
                                           : ls_fail_memory(err);
    }
    ls_buffer_release(&self.plain);
    ls_buffer_release(&self.canonical);
    if (status != LS_OK || !memchr(in->unknown, true, ls_dictionary_size(words))) return status;
    for (size_t cell = 0; cell < in->table->rows * in->width; cell++)
        in->unknown_cells +=
            ls_word_at(in->values, cell) >= 0 && in->unknown[ls_word_at(in->values, cell)];
    return LS_OK;
}

static ls_status check_currency(const ls_reading *in, const ls_column *written, ls_error *err)
{
    const char *wanted = in->source->currency.text, *found = in->values->currency.text;
    if (!*wanted || !*found || strcmp(wanted, found) == 0) return LS_OK;
    size_t cell = 0;
    while (cell + 1 < in->table->rows * written->width &&
           !ls_is_currency(ls_read_formatted(ls_text_at(written, cell)).unit))
        cell++;
    return ls_fail_cell(in->table, written, cell, err,
                        "'%.*s' is in another currency than training's %s; convert it",
                        LS_QUOTED(ls_text_at(written, cell)), wanted);
}

static ls_status check_width(const ls_reading *in, ls_error *err)
{
    const ls_source *source = in->source;
    const size_t width = in->values->width;
    if (source->type == LS_RAW_COLUMN && !source->list.separator && width > 1)
        return ls_fail(err, LS_BAD_DATA,
                       "column '%s' holds lists and is crossed; declare it a list in --inputs",
                       source->key);
    if (source->type > LS_BUCKETIZED_COLUMN || width == source->width ||
        (source->list.separator && width < source->width))
        return LS_OK;
    return ls_fail(err, LS_BAD_DATA,
                   "%s: column '%s' has %zu values a row, and the model takes %zu",
                   ls_table_name(in->table), source->key, width, source->width);
}

static ls_status open_column(ls_table *table, const ls_source *source, ls_reading_options options,
                             ls_arena *arena, ls_reading *in, ls_error *err)
{
    *in = (ls_reading){source, table};
    ls_column *column = NULL;
    LS_TRY(
        ls_table_require(table, source->key, "an input of the model", LS_BAD_DATA, &column, err));
    LS_TRY(ls_split_lists(table, &column, source->list, err));
    const bool text = ls_source_reads_text(source);
    const bool dated = source->date_part != LS_NO_DATE;
    LS_TRY((text || dated ? ls_as_categories : ls_as_numbers)(table, column, &in->values, err));
    ls_date_style style = source->date_style;
    if (dated && options.date_orders) style.order = options.date_orders[source->key_number];
    if (dated)
        LS_TRY(
            ls_date_numbers(table, in->values, source->date_part, style, arena, &in->values, err));
    LS_TRY(check_width(in, err));
    LS_TRY(check_currency(in, column, err));
    const ls_shuffle shuffle = options.shuffle;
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
            in->ids[i] = word < 0 ? in->blank : in->by_word[word];
        }
    }
    /* In TensorFlow's crosses, the mark for a missing raw value is a value like any other. */
    if (source->type == LS_RAW_COLUMN && !source->list.separator && in->ids[0] == LS_ABSENT)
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

static ls_status open_cross(ls_table *table, ls_reading_options options, ls_arena *arena,
                            ls_reading *cross, ls_error *err)
{
    const ls_source *source = cross->source;
    bool has_lists = false;
    for (size_t i = 0; i < source->part_count; i++) {
        LS_TRY(open_column(table, &source->parts[i], options, arena, &cross->parts[i], err));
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

ls_status ls_reading_open(ls_table *table, const ls_source *source, ls_reading_options options,
                          ls_arena *arena, ls_reading *reading, ls_error *err)
{
    if (!source->parts && !source->weighed)
        return open_column(table, source, options, arena, reading, err);
    ls_reading *parts = LS_NEW(arena, ls_reading, ls_max(source->part_count, 1));
    if (!parts) return ls_fail_memory(err);
    if (source->parts) {
        *reading = (ls_reading){source, table, .width = 1, .parts = parts};
        return open_cross(table, options, arena, reading, err);
    }
    /* Ids and their weights make sense only together, so they move together. */
    LS_TRY(open_column(table, source->weighed, options, arena, parts, err));
    LS_TRY(open_column(table, source, (ls_reading_options){0}, arena, reading, err));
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
        if (source->width == 1) ls_encode_curves(source, value, out);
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
                           (in->source->list.separator || i >= ids->width);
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
