#include "train/training_rows.h"

#include <stdlib.h>

#include "base/checksum.h"

enum { FEW_WORDS = 16, RUN_WORDS = 1024 };

typedef struct hashing {
    const ls_examples *layout;
    ls_checksum *sums; /* by feed */
} hashing;

/* Most feeds have a few values, which is too little for a call of their own. */
static void hash_words(ls_checksum *sum, const char *values, size_t words, size_t stride,
                       size_t rows)
{
    uint32_t run[RUN_WORDS];
    for (size_t count = 0; rows > 0; rows -= count, values += count * stride) {
        count = ls_min(rows, RUN_WORDS / words);
        for (size_t word = 0; word < words; word++)
            for (size_t row = 0; row < count; row++)
                memcpy(&run[row * words + word], values + row * stride + word * sizeof *run,
                       sizeof *run);
        ls_checksum_add(sum, run, count * words * sizeof *run);
    }
}

static void hash_records(void *context, const char *records, size_t count)
{
    const hashing *in = context;
    const ls_examples *layout = in->layout;
    for (size_t feed = 0; feed < layout->feed_count; feed++) {
        const size_t width = layout->widths[feed], stride = layout->record_size;
        const bool bytes = layout->feeds[feed].byte_scale != 0;
        const char *values = records + layout->offsets[feed];
        if (!bytes && width > 0 && width <= FEW_WORDS)
            hash_words(&in->sums[feed], values, width, stride, count);
        else
            for (size_t row = 0; row < count; row++)
                ls_checksum_add(&in->sums[feed], values + row * stride, width * (bytes ? 1 : 4));
    }
}

static json_t *add_feed(json_t *hashes, const char *name, const ls_checksum *sum)
{
    if (!name) return hashes;
    return ls_json_push(hashes,
                        json_pack("{ss ss}", "name", name, "hash", ls_checksum_finish(sum).hex));
}

static json_t *list_hashes(const ls_spec *spec, const ls_checksum *sums)
{
    json_t *hashes = json_array();
    const size_t transforms = spec->features.transform_count;
    for (size_t feed = 0; feed < transforms; feed++)
        hashes = add_feed(hashes, spec->features.transforms[feed].key, &sums[feed]);
    for (const ls_head *head = spec->heads.list; head < spec->heads.list + spec->heads.count;
         head++) {
        hashes = add_feed(hashes, head->label, &sums[transforms + head->feed]);
        if (ls_head_feeds_weights(head))
            hashes = add_feed(hashes, head->weight ? head->weight : head->label,
                              &sums[transforms + head->feed + 1]);
    }
    const size_t query = spec->heads.query_feed;
    return add_feed(hashes, query > 0 ? spec->job->data.query : NULL, &sums[transforms + query]);
}

ls_status ls_fingerprint(const ls_spec *spec, const ls_examples *examples, const ls_examples *more,
                         json_t **out, ls_error *err)
{
    *out = NULL;
    ls_arena arena = {0};
    hashing in = {examples, LS_NEW(&arena, ls_checksum, examples->feed_count)};
    if (!in.sums) return ls_fail_memory(err);
    for (size_t feed = 0; feed < examples->feed_count; feed++)
        ls_checksum_start(&in.sums[feed]);
    ls_status status = ls_examples_visit(examples, hash_records, &in, err);
    if (status == LS_OK && more) status = ls_examples_visit(more, hash_records, &in, err);
    const size_t rows = examples->rows + (more ? more->rows : 0);
    if (status == LS_OK)
        *out =
            json_pack("{sI so}", "rows", (json_int_t)rows, "columns", list_hashes(spec, in.sums));
    ls_arena_release(&arena);
    return status == LS_OK && !*out ? ls_fail_memory(err) : status;
}

bool ls_fingerprints_differ(const char *which, const json_t *before, const json_t *now,
                            ls_error *err)
{
    if ((!before && !now) || json_equal(before, now)) return false;
    const json_int_t rows[] = {json_integer_value(json_object_get(before, "rows")),
                               json_integer_value(json_object_get(now, "rows"))};
    const json_t *columns = json_object_get(before, "columns"),
                 *others = json_object_get(now, "columns");
    size_t i = 0;
    while (i + 1 < json_array_size(columns) &&
           json_equal(json_array_get(columns, i), json_array_get(others, i)))
        i++;
    const char *name = ls_json_text(json_array_get(columns, i), "name");
    if (rows[0] != rows[1] || !name)
        ls_error_set(err, LS_CONFLICT, "its %s data had %lld rows, and this has %lld", which,
                     rows[0], rows[1]);
    else
        ls_error_set(err, LS_CONFLICT,
                     "column '{column:%s}' of its %s data had other values, or another order", name,
                     which);
    return true;
}

json_t *ls_fingerprint_facts(json_t *facts, const char *which, const json_t *fingerprint)
{
    if (!fingerprint) return facts;
    ls_error key; /* for its room, and because it keeps a name that is cut short valid */
    ls_error_set(&key, LS_OK, "the count of %s rows", which);
    facts = ls_json_put(facts, key.message, json_incref(json_object_get(fingerprint, "rows")));
    const json_t *columns = json_object_get(fingerprint, "columns");
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        ls_error_set(&key, LS_OK, "the hash of %s input %zu, from column '{column:%s}',", which,
                     i + 1, ls_json_text(column, "name"));
        facts = ls_json_put(facts, key.message, json_incref(json_object_get(column, "hash")));
    }
    return facts;
}

json_t *ls_column_names(const ls_table *table)
{
    const size_t count = ls_table_column_count(table);
    const char **names = calloc(count, sizeof *names);
    if (!names) return NULL;
    for (size_t i = 0; i < count; i++)
        names[i] = ls_table_column_at(table, i)->name;
    ls_sort_strings(names, count);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = ls_json_push(list, json_string(names[i]));
    free((void *)names);
    return list;
}

ls_status ls_find_new_column(const json_t *names, const ls_table *table, const char **out,
                             ls_error *err)
{
    ls_dictionary known = {0};
    bool whole = true;
    for (size_t i = 0; whole && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        const ls_column *column = name ? ls_table_find(table, name) : NULL;
        whole = !column || ls_dictionary_add(&known, ls_text_of(column->name)) >= 0;
    }
    *out = NULL;
    for (size_t i = 0; whole && !*out && i < ls_table_column_count(table); i++) {
        const ls_column *column = ls_table_column_at(table, i);
        if (!column->unnamed && ls_dictionary_find(&known, ls_text_of(column->name)) < 0)
            *out = column->name;
    }
    ls_dictionary_release(&known);
    return whole ? LS_OK : ls_fail_memory(err);
}
