#include "data/encode/bound_transform.h"

#include <inttypes.h>
#include <stdio.h>

#include "data/columns/curves.h"
#include "data/table/convert.h"
#include "data/table/lists.h"
#include "data/values/hash.h"
#include "data/values/spellings.h"

/* Looks up a column's distinct words. */
typedef struct lookup {
    ls_bound_transform *bound;
    ls_buffer plain, canonical;
} lookup;

static bool means_missing(ls_text text)
{
    return ls_spells_missing(text) || ls_text_is_word(text, "none") || ls_text_is_word(text, "nat");
}

/* False when out of memory. */
static bool look_up(lookup *self, size_t word, ls_text text)
{
    ls_bound_transform *in = self->bound;
    const ls_transform *transform = in->transform;
    const size_t size = ls_dictionary_size(&transform->vocabulary);
    int32_t known = -1;
    if ((transform->joins_accents && !ls_make_plain(&text, &self->plain)) ||
        (size > 0 && !ls_spellings_find(&transform->spellings, &transform->vocabulary, text,
                                        &self->canonical, &known)))
        return false;
    int64_t *id = &in->by_word[word];
    *id = known;
    if (known >= 0) return true;
    if (transform->by_value && (size > 0 ? means_missing(text) : ls_spells_missing(text))) {
        *id = in->blank;
        return true;
    }
    in->unknown[word] = size > 0;
    if (transform->by_value && !ls_make_canonical(&text, transform->folding, &self->canonical))
        return false;
    *id = transform->type == LS_RAW_COLUMN ? (int64_t)ls_hash_text(text)
          : transform->id_count == size
              ? (int64_t)transform->default_value
              : (int64_t)(size + ls_hash_text(text) % (transform->id_count - size));
    return true;
}

static bool read_integer(const ls_bound_transform *in, ls_text text, int64_t *value)
{
    double number = 0;
    *value = ls_text_is_word(text, "true");
    if (*value == 1 || ls_text_is_word(text, "false")) return true;
    if (ls_cell_integer(text, value))
        return *value != LS_ABSENT || in->transform->type != LS_RAW_COLUMN;
    *value = -1;
    return ls_cell_number(in->table, text, &number) && isnan(number);
}

static ls_status look_up_integer(lookup *self, size_t word, ls_text text, ls_error *err)
{
    ls_bound_transform *in = self->bound;
    int64_t value = -1;
    if (!read_integer(in, text, &value))
        for (size_t cell = 0; cell < in->table->rows * in->width; cell++)
            if (ls_word_at(in->values, cell) == (int32_t)word)
                return ls_fail_cell(
                    in->table, in->values, cell, err,
                    "'%.*s' is not a whole number below 2^63 in size, as the model takes here",
                    LS_QUOTED(text));
    in->by_word[word] = value == -1 ? LS_ABSENT : value;
    if (value == -1 || in->transform->type == LS_RAW_COLUMN) return LS_OK;
    char digits[LS_NUMBER_TEXT_SIZE];
    (void)snprintf(digits, sizeof digits, "%" PRId64, value);
    return look_up(self, word, ls_text_of(digits)) ? LS_OK : ls_fail_memory(err);
}

static ls_status look_up_words(ls_bound_transform *in, ls_arena *arena, ls_error *err)
{
    const ls_transform *transform = in->transform;
    const ls_dictionary *words = &in->values->words;
    in->by_word = LS_NEW(arena, int64_t, ls_dictionary_size(words));
    in->unknown = LS_NEW(arena, bool, ls_dictionary_size(words));
    in->blank = transform->missing_value ? ls_dictionary_find(&transform->vocabulary,
                                                              ls_text_of(transform->missing_value))
                                         : LS_ABSENT;
    lookup self = {.bound = in};
    ls_status status = ls_arena_check(arena, err);
    for (size_t i = 0; status == LS_OK && i < ls_dictionary_size(words); i++) {
        const ls_text text = ls_dictionary_at(words, i);
        status = transform->integers       ? look_up_integer(&self, i, text, err)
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

static ls_status check_currency(const ls_bound_transform *in, const ls_column *written,
                                ls_error *err)
{
    const char *wanted = in->transform->currency.text, *found = in->values->currency.text;
    if (!*wanted || !*found || strcmp(wanted, found) == 0) return LS_OK;
    size_t cell = 0;
    while (cell + 1 < in->table->rows * written->width &&
           !ls_is_currency(ls_read_formatted(ls_text_at(written, cell)).unit))
        cell++;
    return ls_fail_cell(in->table, written, cell, err,
                        "'%.*s' is in another currency than training's %s; convert it",
                        LS_QUOTED(ls_text_at(written, cell)), wanted);
}

static ls_status check_width(const ls_bound_transform *in, ls_error *err)
{
    const ls_transform *transform = in->transform;
    const size_t width = in->values->width;
    if (transform->type == LS_RAW_COLUMN && !transform->list.separator && width > 1)
        return ls_fail(
            err, LS_BAD_DATA,
            "column '{column:%s}' holds lists and is crossed; declare it a list in --inputs",
            transform->key);
    if ((transform->type > LS_BUCKETIZED_COLUMN && !transform->one_value) ||
        width == transform->width || (transform->list.separator && width < transform->width))
        return LS_OK;
    return ls_fail_table(in->table, err, LS_BAD_DATA,
                         ": column '{column:%s}' has %zu values a row, and the model takes %zu",
                         transform->key, width, transform->width);
}

static ls_status open_column(ls_table *table, const ls_transform *transform,
                             ls_bind_options options, ls_arena *arena, ls_bound_transform *in,
                             ls_error *err)
{
    *in = (ls_bound_transform){.transform = transform, .table = table};
    ls_column *column = NULL;
    LS_TRY(ls_table_require(table, transform->key, "an input of the model", LS_BAD_DATA, &column,
                            err));
    in->shared = column->shared;
    LS_TRY(ls_split_lists(table, &column, transform->list, err));
    const bool text = ls_transform_reads_text(transform);
    const bool dated = transform->date_part != LS_NO_DATE;
    LS_TRY((text || dated ? ls_as_categories : ls_as_numbers)(table, column, &in->values, err));
    ls_date_style style = transform->date_style;
    if (dated && options.date_orders) style.order = options.date_orders[transform->key_number];
    if (dated)
        LS_TRY(ls_date_numbers(table, in->values, transform->date_part, style, arena, &in->values,
                               err));
    LS_TRY(check_width(in, err));
    LS_TRY(check_currency(in, column, err));
    const ls_shuffle shuffle = options.shuffle;
    if (shuffle.column && strcmp(shuffle.column, transform->key) == 0) in->order = shuffle.rows;
    in->width = transform->type <= LS_BUCKETIZED_COLUMN ? transform->width : in->values->width;
    if (ls_transform_gives_ids(transform)) in->ids = LS_NEW(arena, int64_t, in->width);
    return text ? look_up_words(in, arena, err) : ls_arena_check(arena, err);
}

/* A list may be shorter than the model takes. */
static double number_at(const ls_bound_transform *in, size_t first_cell, size_t index)
{
    return index < in->values->width ? ls_number_at(in->values, first_cell + index) : (double)NAN;
}

/* After the default and the normalizer. A missing number with no default stays NaN. */
static double prepared(const ls_transform *transform, size_t index, double value)
{
    if (isnan(value)) value = transform->default_value;
    if (isnan(value) || transform->normalizer.count == 0) return value;
    return ls_normalize(&transform->normalizer, index, value);
}

/* The count of boundaries at or below the value. NaN takes the last bucket. */
static size_t bucket_of(const ls_transform *transform, float value)
{
    size_t low = 0;
    for (size_t left = transform->boundary_count + 1; left > 1; left -= left / 2)
        low += value < transform->boundaries[low + left / 2 - 1] ? 0 : left / 2;
    return low;
}

static ls_status identity_of(const ls_bound_transform *in, size_t cell, int64_t *id, ls_error *err)
{
    const ls_transform *transform = in->transform;
    const double value = ls_number_at(in->values, cell);
    const bool whole = value == floor(value), has_default = !isnan(transform->default_value);
    *id = LS_ABSENT;
    if (isnan(value) || value == -1) return LS_OK;
    const bool known = value >= 0 && value < (double)transform->id_count;
    if (whole && (known || has_default || transform->lenient)) {
        *id = (int64_t)(known ? value : has_default ? transform->default_value : -1);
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
        text, transform->id_count - 1);
}

/* Fills `ids`, for any transform but a cross. */
static ls_status read_ids(const ls_bound_transform *in, size_t row, ls_error *err)
{
    const ls_transform *transform = in->transform;
    const size_t first = ls_bound_transform_first_cell(in, row);
    for (size_t i = 0; i < in->width; i++) {
        if (transform->type == LS_BUCKETIZED_COLUMN) {
            const float value = (float)prepared(transform, i, number_at(in, first, i));
            in->ids[i] =
                (int64_t)(i * (transform->boundary_count + 1) + bucket_of(transform, value));
        } else if (transform->type == LS_IDENTITY_COLUMN) {
            LS_TRY(identity_of(in, first + i, &in->ids[i], err));
        } else {
            const int32_t word = ls_word_at(in->values, first + i);
            in->ids[i] = word >= 0 ? in->by_word[word] : i == 0 ? in->blank : LS_ABSENT;
        }
    }
    /* In TensorFlow's crosses, the mark for a missing raw value is a value like any other. */
    if (transform->type == LS_RAW_COLUMN && !transform->list.separator && in->ids[0] == LS_ABSENT)
        in->ids[0] = transform->integers ? -1 : (int64_t)ls_hash_text(ls_text_of(""));
    return LS_OK;
}

static size_t count_present(const ls_bound_transform *in)
{
    size_t count = 0;
    for (size_t i = 0; i < in->width; i++)
        count += in->ids[i] != LS_ABSENT;
    return count;
}

/* Reads each key, and counts the tuples, up to just over the limit. */
static ls_status read_keys(const ls_bound_transform *cross, size_t row, size_t *tuples,
                           ls_error *err)
{
    *tuples = 1;
    for (size_t i = 0; i < cross->transform->child_count; i++) {
        LS_TRY(read_ids(&cross->children[i], row, err));
        *tuples = ls_min(*tuples * count_present(&cross->children[i]), LS_LONGEST_CROSS + 1);
    }
    return LS_OK;
}

static ls_status open_cross(ls_table *table, ls_bind_options options, ls_arena *arena,
                            ls_bound_transform *cross, ls_error *err)
{
    const ls_transform *transform = cross->transform;
    bool has_lists = false;
    for (size_t i = 0; i < transform->child_count; i++) {
        LS_TRY(
            open_column(table, &transform->children[i], options, arena, &cross->children[i], err));
        has_lists |= cross->children[i].width > 1;
    }
    for (size_t row = 0, tuples = 0; has_lists && row < table->rows; row++) {
        LS_TRY(read_keys(cross, row, &tuples, err));
        if (tuples > LS_LONGEST_CROSS)
            return ls_fail_cell(table, cross->children->values,
                                ls_bound_transform_first_cell(cross->children, row), err,
                                "the cross '%s' has more than %d combinations here",
                                transform->name, LS_LONGEST_CROSS);
        cross->width = ls_max(cross->width, tuples);
    }
    cross->ids = LS_NEW(arena, int64_t, cross->width);
    return ls_arena_check(arena, err);
}

ls_status ls_transform_bind(ls_table *table, const ls_transform *transform, ls_bind_options options,
                            ls_arena *arena, ls_bound_transform *bound, ls_error *err)
{
    if (!transform->children && !transform->weighed)
        return open_column(table, transform, options, arena, bound, err);
    ls_bound_transform *children =
        LS_NEW(arena, ls_bound_transform, ls_max(transform->child_count, 1));
    if (!children) return ls_fail_memory(err);
    if (transform->children) {
        *bound = (ls_bound_transform){
            .transform = transform, .table = table, .width = 1, .children = children};
        return open_cross(table, options, arena, bound, err);
    }
    /* Ids and their weights make sense only together, so they move together. */
    LS_TRY(open_column(table, transform->weighed, options, arena, children, err));
    LS_TRY(open_column(table, transform, (ls_bind_options){0}, arena, bound, err));
    bound->children = children;
    bound->order = children->order;
    bound->width = children->width;
    return LS_OK;
}

static ls_status read_cross(const ls_bound_transform *cross, size_t row, ls_error *err)
{
    size_t tuples = 0, count = 1;
    LS_TRY(read_keys(cross, row, &tuples, err));
    int64_t *hashes = cross->ids;
    hashes[0] = (int64_t)cross->transform->hash_key;
    for (size_t part = 0; tuples > 0 && part < cross->transform->child_count; part++) {
        const ls_bound_transform *key = &cross->children[part];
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
            i < tuples ? (int64_t)((uint64_t)hashes[i] % cross->transform->id_count) : LS_ABSENT;
    return LS_OK;
}

static ls_status read_pair(const ls_bound_transform *pair, size_t row, ls_error *err)
{
    size_t tuples = 0;
    LS_TRY(read_keys(pair, row, &tuples, err));
    const int64_t first = *pair->children[0].ids, second = *pair->children[1].ids;
    *pair->ids = first < 0 || second < 0
                     ? LS_ABSENT
                     : (first * LS_PAIR_FACTOR + second) % (int64_t)pair->transform->id_count;
    return LS_OK;
}

static ls_status refuse_number(const ls_bound_transform *in, size_t cell, double given,
                               ls_error *err)
{
    if (isnan(given)) given = in->transform->default_value;
    if (isnan(given))
        return ls_fail_cell(
            in->table, in->values, cell, err,
            "the value is missing, and this model takes the column's numbers with no default; fill "
            "it in, or train with --numeric-encoding standard or a 'default_value'");
    char text[LS_NUMBER_TEXT_SIZE];
    ls_format_number(given, text);
    return ls_fail_cell(in->table, in->values, cell, err,
                        "the column's 'normalizer' gives no finite number for %s; mend the value, "
                        "or bound it first with a step such as {maximum: 0}",
                        text);
}

static ls_status encode_numbers(const ls_bound_transform *in, size_t row, float *out, ls_error *err)
{
    const ls_transform *transform = in->transform;
    const float scale = ls_transform_scale(transform), clip = (float)transform->clip;
    const size_t first = ls_bound_transform_first_cell(in, row);
    for (size_t i = 0; i < transform->width; i++) {
        const double given = number_at(in, first, i), value = prepared(transform, i, given);
        if (transform->missing_flag) out[transform->width + i] = isnan(given) ? 1.0F : 0.0F;
        if (isnan(value) || (isinf(value) && transform->normalizer.count > 0))
            return refuse_number(in, first, given, err);
        const float score = (float)(value - transform->mean) * scale;
        out[i] = score > clip ? clip : score < -clip ? -clip : score;
        if (transform->width == 1) ls_encode_curves(transform, value, out);
    }
    return LS_OK;
}

static ls_status encode_weights(const ls_bound_transform *in, size_t row, float *out, size_t width,
                                ls_error *err)
{
    const ls_bound_transform *ids = in->children;
    const size_t first = ls_bound_transform_first_cell(in, row);
    LS_TRY(read_ids(ids, row, err));
    const size_t count = count_present(ids);
    for (size_t i = 0; i < ls_max(width, in->values->width); i++) {
        const double weight = number_at(in, first, i);
        const bool present = i < ids->width && ids->ids[i] != LS_ABSENT;
        /* A weight beside a missing value does no harm, but one too many shifts the others. */
        const bool extra = !present && count > 0 && weight != 0 && !isnan(weight) &&
                           (in->transform->list.separator || i >= ids->width);
        if (extra || (present && isnan(weight)))
            return ls_fail_cell(
                in->table, in->values, first, err,
                "give one weight for each value of column '{column:%s}', which has %zu here",
                ids->transform->key, count);
        if (i < width) out[i] = present ? (float)weight : 0;
    }
    return LS_OK;
}

ls_status ls_bound_transform_encode(const ls_bound_transform *bound, size_t row, void *out,
                                    size_t width, ls_error *err)
{
    const ls_transform *transform = bound->transform;
    if (transform->type == LS_NUMERIC_COLUMN) return encode_numbers(bound, row, out, err);
    if (transform->type == LS_WEIGHTED_COLUMN) return encode_weights(bound, row, out, width, err);
    LS_TRY((transform->type == LS_PAIR_COLUMN ? read_pair
            : transform->children             ? read_cross
                                              : read_ids)(bound, row, err));
    for (size_t i = 0; i < width; i++)
        ((int32_t *)out)[i] = i < bound->width && bound->ids[i] >= 0 ? (int32_t)bound->ids[i] : -1;
    return LS_OK;
}
