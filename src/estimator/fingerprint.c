#include "estimator/fingerprint.h"

#include <stdlib.h>

#include "base/checksum.h"

static ls_digest hash_feed(const ls_examples *examples, size_t feed)
{
    const size_t size = examples->widths[feed] * (examples->feeds[feed].byte_scale != 0 ? 1 : 4);
    ls_checksum checksum;
    ls_checksum_start(&checksum);
    for (size_t row = 0; row < examples->rows; row++)
        ls_checksum_add(&checksum, ls_examples_at(examples, feed, row), size);
    return ls_checksum_finish(&checksum);
}

static json_t *add_feed(json_t *hashes, const char *name, const ls_examples *examples, size_t feed)
{
    if (!name) return hashes;
    return ls_json_push(hashes,
                        json_pack("{ss ss}", "name", name, "hash", hash_feed(examples, feed).hex));
}

json_t *ls_fingerprint(const ls_spec *spec, const ls_encoded *dataset)
{
    json_t *hashes = json_array();
    const size_t sources = spec->features.source_count;
    for (size_t feed = 0; feed < sources; feed++)
        hashes = add_feed(hashes, spec->features.sources[feed].key, &dataset->examples, feed);
    for (const ls_head *head = spec->heads.list; head < spec->heads.list + spec->heads.count;
         head++) {
        hashes = add_feed(hashes, head->label, &dataset->examples, sources + head->feed);
        hashes = add_feed(hashes, head->weight, &dataset->examples, sources + head->feed + 1);
    }
    return json_pack("{sI so}", "rows", (json_int_t)dataset->examples.rows, "columns", hashes);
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
                     "column '%s' of its %s data had other values, or another order", name, which);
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
        ls_error_set(&key, LS_OK, "the hash of %s input %zu, from column '%s',", which, i + 1,
                     ls_json_text(column, "name"));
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

static bool is_listed(const json_t *names, const char *name)
{
    for (size_t low = 0, high = json_array_size(names); low < high;) {
        const size_t middle = (low + high) / 2;
        const char *there = json_string_value(json_array_get(names, middle));
        const int order = there ? strcmp(name, there) : 0;
        if (order == 0) return true;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return false;
}

const char *ls_new_column(const json_t *names, const ls_table *table)
{
    for (size_t i = 0; i < ls_table_column_count(table); i++) {
        const ls_column *column = ls_table_column_at(table, i);
        if (!column->unnamed && !is_listed(names, column->name)) return column->name;
    }
    return NULL;
}
