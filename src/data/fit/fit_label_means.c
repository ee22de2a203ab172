#include "data/fit/fit_label_means.h"

#include <stdlib.h>

#include "base/math/permutation.h"
#include "base/text/unicode.h"

/* The inputs are worked out in memory for every row and fold, so both are bounded. */
enum { MOST_INPUTS = 48, MOST_ROWS = 200000, MOST_PAIRED = 10, MOST_PAIRS = 12 };

/* A pair's table has this many rows for each pair that occurs, so that few share one. */
enum { SPARE_ROWS = 6, MOST_PAIR_ROWS = 1 << 18 };

typedef struct category {
    json_t *column, *vocabulary; /* its embedding or indicator, and all its values */
    const ls_column *words;
    size_t size;
} category;

typedef struct pair {
    const category *keys[2];
    size_t distinct, repeated; /* of its values */
} pair;

static int compare_categories(const void *first, const void *second)
{
    const category *a = first, *b = second;
    if (a->size != b->size) return a->size > b->size ? -1 : 1;
    return ls_compare_names(a->words->name, b->words->name);
}

static int compare_pairs(const void *first, const void *second)
{
    const pair *a = first, *b = second;
    if (a->repeated != b->repeated) return a->repeated > b->repeated ? -1 : 1;
    const size_t key = a->keys[0] == b->keys[0];
    return (a->keys[key] > b->keys[key]) - (a->keys[key] < b->keys[key]);
}

/* Even one row of a value says something of its mean, so these have a vocabulary of their own. */
static size_t list_categories(const json_t *columns, const ls_schema *schema, category *list)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(columns); i++) {
        json_t *column = json_array_get(columns, i);
        const json_t *ids = json_object_get(column, "of");
        const ls_field *field = ls_schema_field(schema, ls_json_text(ids, "key"));
        /* The ids that an old model gave may be hashes or lists, whatever the new rows hold. */
        if (field && field->all.every_word && json_object_get(ids, "vocabulary") &&
            !json_object_get(ids, "separator"))
            list[count++] = (category){column, field->all.every_word, field->values,
                                       json_array_size(field->all.every_word)};
    }
    qsort(list, count, sizeof *list, compare_categories);
    return count;
}

static pair count_pair(const category *first, const category *second, ls_rows rows,
                       uint64_t *values)
{
    pair found = {.keys = {first, second}};
    for (size_t i = 0; i < rows.count; i++)
        values[i] = (uint64_t)(uint32_t)ls_word_at(first->words, ls_rows_at(rows, i)) << 32 |
                    (uint32_t)ls_word_at(second->words, ls_rows_at(rows, i));
    qsort(values, rows.count, sizeof *values, ls_compare_uint64);
    for (size_t i = 0, earlier = 0; i < rows.count; i++) {
        earlier = i > 0 && values[i] == values[i - 1] ? earlier + 1 : 0;
        found.distinct += earlier == 0;
        found.repeated += earlier == 1;
    }
    return found;
}

/* A pair says something new if its values recur, and are more than those of one column alone. */
static size_t list_pairs(const category *list, size_t count, ls_rows rows, uint64_t *room,
                         pair *pairs)
{
    size_t alone[MOST_PAIRED], found = 0;
    for (size_t i = 0; i < count; i++) {
        alone[i] = count_pair(&list[i], &list[i], rows, room).distinct;
        for (size_t j = 0; j < i; j++) {
            const pair each = pairs[found] = count_pair(&list[j], &list[i], rows, room);
            found += 4 * each.distinct > 5 * ls_max(alone[i], alone[j]) &&
                     4 * (rows.count - each.distinct) > rows.count;
        }
    }
    qsort(pairs, found, sizeof *pairs, compare_pairs);
    return found;
}

static size_t next_prime(size_t least)
{
    for (size_t number = least | 1;; number += 2) {
        size_t factor = 3;
        while (factor * factor <= number && number % factor != 0)
            factor += 2;
        if (factor * factor > number) return number;
    }
}

static json_t *add_means(json_t *columns, json_t *ids, size_t means)
{
    return ls_json_push(columns, json_pack("{ss so so}", "type", "label_means", "of", ids,
                                           "dimension", ls_json_count(means + 1)));
}

/* Two large categories, such as users and items, need room to interact. Many together tell the rows
 * apart, and wide embeddings of them would learn the rows by heart. */
static bool shrink_embedding(json_t *column, size_t halvings)
{
    json_t *width = json_object_get(column, "dimension");
    if (!width) return true;
    (void)json_integer_set(width,
                           (json_int_t)ls_max((size_t)json_integer_value(width) >> halvings, 1));
    return json_object_set_new(column, "initial_scale", json_real(LS_SMALL_START)) == 0;
}

static json_t *describe_words(const category *chosen)
{
    json_t *ids = json_copy(json_object_get(chosen->column, "of"));
    const char *blank = ls_json_text(ids, "missing_value");
    if (blank && !ls_is_listed(chosen->vocabulary, blank))
        (void)json_object_del(ids, "missing_value");
    (void)json_object_del(ids, "runs_unseen");
    return ls_json_put(ids, "vocabulary", json_incref(chosen->vocabulary));
}

static json_t *describe_pair(const pair *chosen)
{
    return json_pack(
        "{ss s[ss] so}", "type", "pair", "keys", chosen->keys[0]->words->name,
        chosen->keys[1]->words->name, "num_buckets",
        ls_json_count(next_prime(ls_min(SPARE_ROWS * chosen->distinct, MOST_PAIR_ROWS))));
}

bool ls_may_add_label_means(const ls_schema *schema)
{
    return schema->options->has_tower[LS_DEEP] &&
           schema->options->numeric_encoding == LS_AUTO_NUMBERS && schema->chunks.rows <= MOST_ROWS;
}

json_t *ls_add_label_means(json_t *columns, const ls_schema *schema, size_t means)
{
    if (!columns || means == 0 || !schema->wants_label_means) return columns;
    ls_arena arena = {0};
    category *list = LS_NEW(&arena, category, json_array_size(columns));
    uint64_t *room = LS_NEW(&arena, uint64_t, schema->training.count);
    if (arena.failed) columns = ls_json_push(columns, NULL);
    const size_t most = MOST_INPUTS / (means + 1),
                 count = columns ? ls_min(list_categories(columns, schema, list), most) : 0;
    const size_t halvings = schema->options->embedding_dim > 0 ? 0 : ls_max(count, 2) - 2;
    pair pairs[MOST_PAIRED * MOST_PAIRED / 2];
    const size_t pair_count =
        count > 1 ? list_pairs(list, ls_min(count, MOST_PAIRED), schema->training, room, pairs) : 0;
    for (size_t i = 0; columns && i < count; i++)
        columns = add_means(
            columns, shrink_embedding(list[i].column, halvings) ? describe_words(&list[i]) : NULL,
            means);
    for (size_t i = 0; i < ls_min(ls_min(pair_count, MOST_PAIRS), most - count); i++)
        columns = add_means(columns, describe_pair(&pairs[i]), means);
    ls_arena_release(&arena);
    return columns;
}

bool ls_has_label_means(const ls_features *features)
{
    for (size_t i = 0; i < features->count; i++)
        if (features->list[i].type == LS_LABEL_MEANS_COLUMN) return true;
    return false;
}

bool ls_lists_label_means(const json_t *description)
{
    const json_t *deep = json_object_get(description, ls_tower_settings[LS_DEEP]);
    for (size_t i = 0; i < json_array_size(deep); i++)
        if (ls_json_text_is(json_array_get(deep, i), "type", "label_means")) return true;
    return false;
}

bool ls_lists_means_by_time(const json_t *description)
{
    return ls_lists_label_means(description) && !json_object_get(description, "networks");
}
