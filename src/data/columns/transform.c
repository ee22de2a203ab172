#include "data/columns/transform.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/numbers.h"
#include "data/table/convert.h"
#include "data/table/lists.h"
#include "data/values/hash.h"

enum { MOST_CROSSED = 64 };

static ls_status parse_numbers(const json_t *column, const char *key, bool rising, ls_arena *arena,
                               ls_numbers *out, ls_error *err)
{
    const json_t *list = json_object_get(column, key);
    if (!list) return LS_OK;
    *out = (ls_numbers){LS_NEW(arena, double, json_array_size(list)), json_array_size(list)};
    LS_TRY(ls_arena_check(arena, err));
    bool valid = out->count > 0;
    for (size_t i = 0; i < out->count; i++) {
        out->list[i] = json_number_value(json_array_get(list, i));
        valid &= json_is_number(json_array_get(list, i)) && fabs(out->list[i]) <= (double)FLT_MAX &&
                 (!rising || i == 0 || out->list[i] > out->list[i - 1]);
    }
    return valid ? LS_OK
                 : ls_refuse(err, "'%s' must be a list of %snumbers", key, rising ? "rising " : "");
}

static ls_status parse_trend(const json_t *column, ls_transform *transform, ls_arena *arena,
                             ls_error *err)
{
    LS_TRY(parse_numbers(column, "trend", false, arena, &transform->trend, err));
    const double *points = transform->trend.list, *knots = transform->knots.list;
    if (transform->trend.count == 0) return LS_OK;
    if (transform->trend.count == LS_TREND_POINTS && transform->knots.count > 1) {
        const double first = knots[0], last = knots[transform->knots.count - 1];
        if (points[LS_LOW_LIMIT] <= first && points[LS_HIGH_LIMIT] >= last &&
            points[LS_LOW_ANCHOR] > first && points[LS_LOW_ANCHOR] <= last &&
            points[LS_HIGH_ANCHOR] >= first && points[LS_HIGH_ANCHOR] < last)
            return LS_OK;
    }
    return ls_refuse(err, "'trend' must list a limit below the 'knots', an anchor among "
                          "them for each end, and a limit above them");
}

static ls_status parse_curves(const json_t *column, ls_transform *transform, ls_arena *arena,
                              ls_error *err)
{
    LS_TRY(parse_numbers(column, "knots", true, arena, &transform->knots, err));
    LS_TRY(parse_numbers(column, "scores", false, arena, &transform->scores, err));
    LS_TRY(parse_numbers(column, "ramp_edges", true, arena, &transform->ramp_edges, err));
    LS_TRY(parse_numbers(column, "ramp_centers", false, arena, &transform->ramp_centers, err));
    LS_TRY(ls_column_number(column, "ramp_height", 1e-15, &transform->ramp_height, err));
    LS_TRY(parse_trend(column, transform, arena, err));
    if (transform->knots.count != transform->scores.count)
        return ls_refuse(err, "give one of 'scores' for each of 'knots'");
    if (transform->ramp_edges.count !=
        transform->ramp_centers.count + (transform->ramp_centers.count > 0))
        return ls_refuse(err, "give one of 'ramp_centers' between each two of 'ramp_edges'");
    if (transform->knots.count > 0 &&
        (json_object_get(column, "mean") || json_object_get(column, "deviation") ||
         json_object_get(column, "clip")))
        return ls_refuse(err, "'knots' take the place of 'mean', 'deviation' and 'clip'");
    if (transform->width == 1 || transform->knots.count + transform->ramp_edges.count == 0)
        return LS_OK;
    return ls_refuse(err, "knots and ramps are for a single number, with no 'shape'");
}

/* What numeric and bucketized columns both do to a number first. */
static ls_status parse_preparation(const json_t *column, ls_transform *transform, ls_arena *arena,
                                   ls_error *err)
{
    LS_TRY(ls_column_number(column, "default_value", -(double)FLT_MAX, &transform->default_value,
                            err));
    return ls_normalizer_parse(column, transform->width, arena, &transform->normalizer, err);
}

static ls_status parse_number(const json_t *column, ls_transform *transform, ls_arena *arena,
                              ls_error *err)
{
    LS_TRY(parse_curves(column, transform, arena, err));
    if (json_object_get(column, "currency")) {
        const char *sign = ls_json_text(column, "currency");
        if (!sign || strlen(sign) >= sizeof transform->currency.text)
            return ls_refuse(err, "'currency' must be a sign or a code, such as $ or CHF");
        memcpy(transform->currency.text, sign, strlen(sign));
    }
    LS_TRY(ls_column_flag(column, "missing_flag", &transform->missing_flag, err));
    LS_TRY(ls_column_number(column, "mean", -(double)FLT_MAX, &transform->mean, err));
    LS_TRY(ls_column_number(column, "deviation", 1e-30, &transform->deviation, err));
    LS_TRY(ls_column_number(column, "clip", 0, &transform->clip, err));
    return parse_preparation(column, transform, arena, err);
}

static ls_status parse_buckets(const json_t *column, ls_transform *transform, ls_arena *arena,
                               ls_error *err)
{
    LS_TRY(parse_preparation(column, transform, arena, err));
    const json_t *list = json_object_get(column, "boundaries");
    transform->name = ls_arena_format(arena, "%s_bucketized", transform->name);
    transform->boundary_count = json_array_size(list);
    transform->id_count = (transform->boundary_count + 1) * transform->width;
    transform->boundaries = LS_NEW(arena, float, transform->boundary_count);
    LS_TRY(ls_arena_check(arena, err));
    bool rising = transform->boundary_count > 0 && transform->id_count <= INT32_MAX;
    for (size_t i = 0; i < transform->boundary_count; i++) {
        const json_t *boundary = json_array_get(list, i);
        transform->boundaries[i] = (float)json_number_value(boundary);
        rising &= json_is_number(boundary) &&
                  (i == 0 || transform->boundaries[i] > transform->boundaries[i - 1]);
    }
    return rising ? LS_OK : ls_refuse(err, "'boundaries' must be a list of rising numbers");
}

static ls_status parse_default_id(const json_t *column, ls_transform *transform, ls_error *err)
{
    const json_t *value = json_object_get(column, "default_value");
    size_t id = 0;
    if (!value || json_integer_value(value) == -1) return LS_OK;
    LS_TRY(ls_column_count(column, "default_value", 0, transform->id_count - 1, &id, err));
    transform->default_value = (double)id;
    return LS_OK;
}

static bool are_integers(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_is_integer(json_array_get(list, i))) return false;
    return true;
}

/* Each word is stored in the form that cells are given before they are looked up. */
static ls_status add_word(const json_t *item, ls_transform *transform, ls_error *err)
{
    const size_t place = ls_dictionary_size(&transform->vocabulary);
    if (!json_is_string(item) && !json_is_integer(item))
        return ls_refuse(err, "item %zu of 'vocabulary' is not text or a whole number; quote it",
                         place + 1);
    char digits[LS_NUMBER_TEXT_SIZE];
    int64_t value = json_integer_value(item);
    ls_text word = ls_text_trim(ls_text_of(json_is_string(item) ? json_string_value(item) : ""));
    if (transform->integers && json_is_string(item) && !ls_cell_integer(word, &value))
        return ls_refuse(err, "'%.*s' in 'vocabulary' is not a whole number, and 'dtype' is int64",
                         LS_QUOTED(word));
    if (transform->integers || json_is_integer(item)) {
        (void)snprintf(digits, sizeof digits, "%" PRId64, value);
        word = ls_text_of(digits);
    }
    const int32_t id = ls_dictionary_add(&transform->vocabulary, word);
    if (id < 0) return ls_fail_memory(err);
    return (size_t)id == place ? LS_OK
                               : ls_refuse(err, "'%.*s' is in 'vocabulary' twice", LS_QUOTED(word));
}

static ls_status parse_vocabulary(const json_t *column, ls_transform *transform, ls_error *err)
{
    const json_t *list = json_object_get(column, "vocabulary");
    const size_t size = json_array_size(list);
    if (size == 0)
        return ls_refuse(err,
                         "give a 'vocabulary' of text or whole numbers, or a 'vocabulary_file'");
    if (!json_object_get(column, "dtype")) transform->integers = are_integers(list);
    for (size_t i = 0; i < size; i++)
        LS_TRY(add_word(json_array_get(list, i), transform, err));
    size_t buckets = 0;
    LS_TRY(ls_column_count(column, "num_oov_buckets", 0, INT32_MAX - size, &buckets, err));
    transform->id_count = size + buckets;
    transform->default_value = -1;
    LS_TRY(parse_default_id(column, transform, err));
    if (buckets == 0 || transform->default_value == -1) return LS_OK;
    return ls_refuse(err, "give 'num_oov_buckets' or 'default_value', not both");
}

ls_status ls_transform_match_by_value(ls_transform *transform, ls_folding folding, ls_error *err)
{
    transform->by_value = true;
    transform->folding = folding;
    return ls_spellings_index(&transform->vocabulary, folding, &transform->spellings)
               ? LS_OK
               : ls_fail_memory(err);
}

static ls_status parse_matching(const json_t *column, ls_transform *transform, ls_error *err)
{
    static const char *const choices[] = {"bytes", "cased_value", "value"};
    size_t match = 0;
    LS_TRY(ls_column_choice(column, "match", choices, LS_COUNT(choices), &match, err));
    const json_t *blank = json_object_get(column, "missing_value");
    transform->missing_value = json_string_value(blank);
    if (blank &&
        (!transform->missing_value || transform->list.separator ||
         ls_dictionary_find(&transform->vocabulary, ls_text_of(transform->missing_value)) < 0))
        return ls_refuse(
            err, "'missing_value' must be a word of the 'vocabulary', and the column no list");
    if (match == 0) return LS_OK;
    return ls_transform_match_by_value(transform,
                                       match == 1                          ? LS_FOLD_FORM
                                       : transform->type == LS_HASH_COLUMN ? LS_FOLD_CASE
                                                                           : LS_FOLD_PUNCTUATION,
                                       err);
}

static ls_status parse_list_form(const json_t *column, ls_list_form *form, ls_error *err)
{
    const json_t *separator = json_object_get(column, "separator");
    if (separator && json_string_length(separator) == 0)
        return ls_refuse(err, "'separator' must be text");
    form->separator = json_string_value(separator);
    if (json_object_get(column, "split")) {
        form->terms = ls_json_text_is(column, "split", "terms");
        if (separator || !(form->terms || ls_json_text_is(column, "split", "words")))
            return ls_refuse(err,
                             "'split' must be words or terms, and takes the place of 'separator'");
        form->separator = LS_WORDS;
    }
    LS_TRY(ls_column_flag(column, "brackets", &form->brackets, err));
    form->keeps_last = json_object_get(column, "last_items") != NULL;
    if (form->keeps_last && json_object_get(column, "max_items"))
        return ls_refuse(err, "give 'max_items' or 'last_items', not both");
    return ls_column_count(column, form->keeps_last ? "last_items" : "max_items", 0,
                           LS_LONGEST_LIST, &form->most_items, err);
}

static ls_status parse_cells(const json_t *column, ls_transform *transform, ls_error *err)
{
    static const char *const types[] = {"string", "int64"};
    transform->name = transform->key = ls_json_text(column, "key");
    if (!transform->key) return ls_refuse(err, "'key' must name a column of the data");
    LS_TRY(parse_list_form(column, &transform->list, err));
    size_t type = 0;
    LS_TRY(ls_column_choice(column, "dtype", types, LS_COUNT(types), &type, err));
    transform->integers = type == 1;
    return ls_column_width(column, &transform->width, err);
}

static ls_transform blank(ls_column_type type)
{
    return (ls_transform){.type = type,
                          .width = 1,
                          .deviation = 1,
                          .ramp_height = 0.5,
                          .clip = (double)FLT_MAX,
                          .default_value = (double)NAN};
}

static ls_status parse_date_part(const json_t *column, ls_transform *transform, ls_arena *arena,
                                 ls_error *err)
{
    size_t part = LS_NO_DATE, order = LS_ORDER_UNKNOWN;
    LS_TRY(
        ls_column_choice(column, "date_part", ls_date_part_names, LS_DATE_PART_COUNT, &part, err));
    LS_TRY(ls_column_choice(column, "date_order", ls_date_order_names, LS_DATE_ORDER_COUNT, &order,
                            err));
    transform->date_part = (ls_date_part)part;
    transform->date_style.order = (ls_date_order)order;
    LS_TRY(ls_column_flag(column, "utc", &transform->date_style.utc, err));
    if (part != LS_NO_DATE)
        transform->name = ls_arena_format(arena, "%s_%s", transform->key, ls_date_part_names[part]);
    return ls_arena_check(arena, err);
}

/* Any transform but a cross. */
static ls_status parse_leaf(const json_t *column, ls_arena *arena, ls_transform *transform,
                            ls_error *err)
{
    LS_TRY(parse_cells(column, transform, err));
    LS_TRY(parse_date_part(column, transform, arena, err));
    switch (transform->type) {
    case LS_NUMERIC_COLUMN: return parse_number(column, transform, arena, err);
    case LS_BUCKETIZED_COLUMN: return parse_buckets(column, transform, arena, err);
    case LS_VOCABULARY_COLUMN:
        LS_TRY(parse_vocabulary(column, transform, err));
        return parse_matching(column, transform, err);
    case LS_RAW_COLUMN: return LS_OK;
    default:
        LS_TRY(ls_column_count(column, "num_buckets", 1, INT32_MAX, &transform->id_count, err));
        LS_TRY(parse_matching(column, transform, err));
        return parse_default_id(column, transform, err);
    }
}

/* Lists a cross's keys, with those of each cross among them in its place. */
static ls_status flatten_keys(json_t *cross, json_t **keys, size_t *count, ls_error *err)
{
    json_t *waiting[MOST_CROSSED] = {cross};
    for (size_t depth = 1; depth > 0;) {
        json_t *key = waiting[--depth];
        ls_column_type type = LS_RAW_COLUMN;
        LS_TRY(ls_column_type_of(key, &type, err));
        if (type != LS_CROSSED_COLUMN) {
            keys[(*count)++] = key;
            continue;
        }
        const json_t *inner = json_object_get(key, "keys");
        if (json_array_size(inner) < 2 || *count + depth + json_array_size(inner) > MOST_CROSSED)
            return ls_refuse(err, "'keys' must list from 2 to %d columns", MOST_CROSSED);
        for (size_t i = json_array_size(inner); i-- > 0;)
            waiting[depth++] = json_array_get(inner, i);
    }
    return LS_OK;
}

/* TensorFlow hashes a raw feature that has one value a row after all the others. */
static bool goes_last(const json_t *key)
{
    return ls_json_text_is(key, "type", "raw") && !json_object_get(key, "separator");
}

static ls_status add_child(json_t *key, ls_arena *arena, ls_transform *cross, ls_error *err)
{
    ls_column_type type = LS_RAW_COLUMN;
    LS_TRY(ls_column_type_of(key, &type, err));
    if (type == LS_NUMERIC_COLUMN || type == LS_HASH_COLUMN || type == LS_PAIR_COLUMN ||
        type > LS_RAW_COLUMN)
        return ls_refuse(err, "a %s column cannot be crossed; %s", ls_column_type_name(type),
                         type == LS_NUMERIC_COLUMN ? "bucketize it first"
                         : type == LS_HASH_COLUMN  ? "give the name of its key instead"
                                                   : "cross the column in its 'of'");
    ls_transform *child = &cross->children[cross->child_count++];
    *child = blank(type);
    LS_TRY(parse_leaf(key, arena, child, err));
    cross->width = ls_min(cross->width * child->width, LS_LONGEST_CROSS);
    return LS_OK;
}

static ls_status parse_cross(json_t *column, ls_arena *arena, ls_transform *cross, ls_error *err)
{
    json_t *keys[MOST_CROSSED];
    const char *names[MOST_CROSSED];
    size_t count = 0, hash_key = 0;
    LS_TRY(flatten_keys(column, keys, &count, err));
    LS_TRY(ls_column_count(column, "num_buckets", 1, INT32_MAX, &cross->id_count, err));
    LS_TRY(ls_column_count(column, "hash_key", 0, INT64_MAX, &hash_key, err));
    cross->hash_key = hash_key != 0 ? hash_key : LS_DEFAULT_HASH_KEY;
    cross->children = LS_NEW(arena, ls_transform, count);
    if (!cross->children) return ls_fail_memory(err);
    for (int last = 0; last <= 1; last++)
        for (size_t i = 0; i < count; i++)
            if (goes_last(keys[i]) == last) LS_TRY(add_child(keys[i], arena, cross, err));
    for (size_t i = 0; i < count; i++)
        names[i] = cross->children[i].name;
    cross->name = cross->key = ls_join_names(names, count, "_X_", arena);
    return ls_arena_check(arena, err);
}

ls_status ls_transform_parse(json_t *column, ls_arena *arena, ls_transform *transform,
                             ls_error *err)
{
    *transform = blank(LS_NUMERIC_COLUMN);
    LS_TRY(ls_column_type_of(column, &transform->type, err));
    return transform->type == LS_CROSSED_COLUMN ? parse_cross(column, arena, transform, err)
                                                : parse_leaf(column, arena, transform, err);
}

ls_status ls_pair_parse(const json_t *column, const ls_transform *const words[2], ls_arena *arena,
                        ls_transform *pair, ls_error *err)
{
    *pair = blank(LS_PAIR_COLUMN);
    pair->name = pair->key = ls_arena_format(arena, "%s_X_%s", words[0]->name, words[1]->name);
    pair->children = LS_NEW(arena, ls_transform, 2);
    LS_TRY(ls_arena_check(arena, err));
    for (size_t i = 0; i < 2; i++) {
        pair->paired[i] = words[i];
        pair->children[pair->child_count++] = *words[i];
    }
    return ls_column_count(column, "num_buckets", 1, INT32_MAX, &pair->id_count, err);
}

static void release_words(ls_transform *transform)
{
    ls_dictionary_release(&transform->vocabulary);
    ls_spellings_release(&transform->spellings);
}

void ls_transform_release(ls_transform *transform)
{
    for (size_t i = 0; transform->type != LS_PAIR_COLUMN && i < transform->child_count; i++)
        release_words(&transform->children[i]);
    release_words(transform);
}

const char *ls_join_names(const char **names, size_t count, const char *joint, ls_arena *arena)
{
    ls_sort_strings(names, count);
    size_t size = 1;
    for (size_t i = 0; i < count; i++)
        size += strlen(joint) + strlen(names[i]);
    char *joined = LS_NEW(arena, char, size), *end = joined;
    for (size_t i = 0; joined && i < count; i++)
        end = stpcpy(i > 0 ? stpcpy(end, joint) : end, names[i]);
    return joined;
}

static bool holds_lists(const ls_transform *transform)
{
    return transform->list.separator || transform->width > 1;
}

bool ls_transform_is_ragged(const ls_transform *transform)
{
    if (transform->weighed) transform = transform->weighed;
    bool ragged = transform->type > LS_BUCKETIZED_COLUMN && holds_lists(transform);
    for (size_t i = 0; i < transform->child_count; i++)
        ragged |= holds_lists(&transform->children[i]);
    return ragged;
}

bool ls_transform_accepts_lists(const ls_transform *transform)
{
    if (transform->weighed) transform = transform->weighed;
    return transform->type > LS_BUCKETIZED_COLUMN && !transform->one_value;
}
