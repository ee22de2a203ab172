/* Reads a categorical column from the ops that give its ids. */
#include "data/values/hash.h"
#include "import/tensorflow/graph.h"

/* Goes back through the ops that drop ids, or fill rows that have none. */
static ls_tf_tensor before_pruning(ls_tf_tensor ids)
{
    ids = ls_tf_values_of(ids);
    for (size_t step = 0; step < LS_TF_LONGEST_WALK && ls_tf_in_model(ids) &&
                          ls_tf_is(ids, "Gather GatherV2 SparseFillEmptyRows");
         step++)
        ids = ls_tf_values_of(ls_tf_input(ids, ls_tf_is(ids, "SparseFillEmptyRows")));
    return ids;
}

static void put_count(ls_tf_reader *in, json_t *column, const char *key, double count)
{
    if (fabs(count) <= INT32_MAX)
        ls_tf_put(in, column, key, json_integer((json_int_t)count));
    else
        ls_tf_mark_unread(in, column, key, "it is no constant of the graph");
}

static void put_type(ls_tf_reader *in, json_t *column, const char *type)
{
    ls_tf_put(in, column, "type", json_string(type));
}

static void put_dtype(ls_tf_reader *in, json_t *column, bool is_text)
{
    ls_tf_put(in, column, "dtype", json_string(is_text ? "string" : "int64"));
}

static ls_tf_tensor read_dense_input(ls_tf_reader *in, ls_tf_tensor cells, json_t *column)
{
    const ls_tf_tensor input = ls_tf_values_of(cells);
    if (ls_tf_row_width(cells) != 1 && ls_tf_row_width(input) != 1)
        ls_tf_put(in, column, LS_TF_FED_AS, json_string("list"));
    return input;
}

/* A dense feature is made sparse first, by gathering the cells that are not missing. */
static ls_tf_tensor read_input(ls_tf_reader *in, ls_tf_tensor values, json_t *column)
{
    ls_tf_tensor input = ls_tf_values_of(values);
    if (ls_tf_is(input, "GatherNd") && ls_tf_in_model(input))
        input = read_dense_input(in, ls_tf_input(input, 0), column);
    else
        ls_tf_put(in, column, LS_TF_FED_AS, json_string("sparse"));
    if (ls_tf_in_model(input) || !*input.node->op) ls_tf_mark_unknown(in, column, input);
    return input;
}

static void read_words(ls_tf_reader *in, const ls_tf_node *filler, json_t *column)
{
    const ls_tf_tensor source = ls_tf_input((ls_tf_tensor){.node = filler}, 1);
    json_t *words = ls_tf_constant(source);
    if (json_array_size(words) == 0) {
        ls_tf_mark_unread(in, column, "vocabulary", "it is no constant of UTF-8 text or integers");
    } else if (strstr(filler->op, "FromTextFile")) {
        const int64_t size = ls_tf_attribute(filler, "vocab_size");
        const char *asset = ls_tf_before(source, "Identity").node->asset;
        ls_tf_put(in, column, "vocabulary_file", json_incref(json_array_get(words, 0)));
        if (size > 0) ls_tf_put(in, column, "vocabulary_size", json_integer(size));
        if (asset) ls_tf_put(in, column, LS_TF_ASSET, json_string_nocheck(asset));
    } else {
        ls_tf_put(in, column, "vocabulary", json_incref(words));
    }
    json_decref(words);
}

static ls_tf_tensor read_vocabulary(ls_tf_reader *in, ls_tf_tensor find, json_t *column)
{
    const ls_tf_node *table = ls_tf_input(find, 0).node;
    put_type(in, column, "vocabulary");
    put_dtype(in, column, ls_tf_attribute(table, "key_dtype") == LS_TF_STRING);
    read_words(in, table->writer ? table->writer : &ls_tf_no_node, column);
    const double unknown = ls_tf_number(ls_tf_input(find, 2));
    if (unknown != -1) put_count(in, column, "default_value", unknown);
    return read_input(in, ls_tf_input(find, 1), column);
}

static ls_tf_tensor read_hash(ls_tf_reader *in, ls_tf_tensor hash, json_t *column)
{
    const ls_tf_tensor text = ls_tf_input(hash, 0);
    const bool printed = ls_tf_is(text, "AsString") && ls_tf_in_model(text);
    put_type(in, column, "hash");
    put_dtype(in, column, !printed);
    put_count(in, column, "num_buckets", (double)ls_tf_attribute(hash.node, "num_buckets"));
    return read_input(in, printed ? ls_tf_input(text, 0) : text, column);
}

static ls_tf_tensor read_buckets(ls_tf_reader *in, ls_tf_tensor buckets, const char *key,
                                 double width, json_t *column)
{
    put_type(in, column, "bucketized");
    json_t *boundaries = ls_tf_attribute_list(buckets.node, "boundaries");
    if (boundaries)
        ls_tf_put(in, column, "boundaries", boundaries);
    else
        ls_tf_mark_unread(in, column, "boundaries", "one of them is NaN");
    if (width != 1) put_count(in, column, "shape", width);
    return ls_tf_read_normalizer(in, ls_tf_input(buckets, 0), key, column);
}

/* The choice between a known value and an unknown one: by a vocabulary, or by a range. */
static bool read_choice(ls_tf_reader *in, ls_tf_tensor ids, json_t *column, ls_tf_tensor *input)
{
    const ls_tf_tensor test = ls_tf_input(ids, 0), first = ls_tf_input(ids, 1),
                       second = ls_tf_input(ids, 2), hash = ls_tf_input(second, 0);
    if (ls_tf_is(first, "LookupTableFindV2") && ls_tf_is(hash, "StringToHashBucketFast")) {
        put_count(in, column, "num_oov_buckets", (double)ls_tf_attribute(hash.node, "num_buckets"));
        *input = read_vocabulary(in, first, column);
        return true;
    }
    if (!ls_tf_is(test, "LogicalOr")) return false;
    put_type(in, column, "identity");
    put_count(in, column, "num_buckets", ls_tf_number(ls_tf_input(ls_tf_input(test, 1), 1)));
    put_count(in, column, "default_value",
              ls_tf_number(ls_tf_is(first, "Fill") ? ls_tf_input(first, 1) : first));
    *input = read_input(in, second, column);
    return true;
}

/* Any column but a cross. Gives its input. The key is NULL if it is not known yet. */
static ls_tf_tensor read_leaf(ls_tf_reader *in, ls_tf_tensor ids, const char *key, json_t *column)
{
    const ls_tf_tensor first = ls_tf_values_of(ls_tf_input(ids, 0));
    ls_tf_tensor input = ids;
    if (ls_tf_in_model(ids)) {
        if (ls_tf_is(ids, "StringToHashBucketFast")) return read_hash(in, ids, column);
        if (ls_tf_is(ids, "LookupTableFindV2")) return read_vocabulary(in, ids, column);
        if (ls_tf_is(ids, "Select SelectV2") && read_choice(in, ids, column, &input)) return input;
    }
    /* bucket + count × tile(range(width)) */
    if (ls_tf_in_model(ids) && ls_tf_is(ids, "Add AddV2") && ls_tf_is(first, "Bucketize")) {
        const ls_tf_tensor range = ls_tf_input(ls_tf_input(ls_tf_input(ids, 1), 1), 0);
        return read_buckets(in, first, key, ls_tf_number(ls_tf_input(range, 1)), column);
    }
    put_type(in, column, "identity");
    return read_input(in, ids, column);
}

/* The op takes each sparse key's indices, then their values and shapes, and then the dense keys.
 * Hashed columns cannot be crossed, and a raw sparse key of integers is hashed like an identity. */
static void read_cross(ls_tf_reader *in, ls_tf_tensor op, const char *name, json_t *cross)
{
    json_t *sparse = ls_tf_attribute_list(op.node, "sparse_types"),
           *dense = ls_tf_attribute_list(op.node, "dense_types"), *keys = json_array();
    const size_t sparse_count = json_array_size(sparse),
                 count = sparse_count + json_array_size(dense);
    ls_tf_cross unnamed = {.column = cross, .name = name};
    for (size_t i = 0; i < ls_min(count, LS_TF_MOST_CROSSED); i++) {
        const bool is_sparse = i < sparse_count;
        const json_t *type =
            is_sparse ? json_array_get(sparse, i) : json_array_get(dense, i - sparse_count);
        const ls_tf_tensor values = ls_tf_input(op, (is_sparse ? 1 : 2) * sparse_count + i);
        json_t *key = json_object();
        if (is_sparse && ls_tf_in_model(ls_tf_values_of(values))) {
            unnamed.inputs[i] = read_leaf(in, ls_tf_values_of(values), NULL, key);
        } else {
            put_type(in, key, "raw");
            put_dtype(in, key, json_integer_value(type) == LS_TF_STRING);
            unnamed.inputs[i] = (is_sparse ? read_input : read_dense_input)(in, values, key);
        }
        ls_tf_push(in, keys, key);
    }
    const int64_t hash_key = ls_tf_attribute(op.node, "hash_key");
    put_type(in, cross, "crossed");
    ls_tf_put(in, cross, "keys", keys);
    put_count(in, cross, "num_buckets", (double)ls_tf_attribute(op.node, "num_buckets"));
    if (hash_key != LS_DEFAULT_HASH_KEY) ls_tf_put(in, cross, "hash_key", json_integer(hash_key));
    if (count < 2 || count > LS_TF_MOST_CROSSED)
        ls_tf_mark_unknown(in, cross, op);
    else
        in->failed |= !ls_buffer_append(&in->crosses, &unnamed, sizeof unnamed);
    json_decref(sparse);
    json_decref(dense);
}

json_t *ls_tf_read_ids(ls_tf_reader *in, ls_tf_tensor ids, const char *name, size_t count)
{
    json_t *column = json_object();
    ids = before_pruning(ids);
    if (ls_tf_is(ids, "SparseCross") && ls_tf_in_model(ids)) {
        read_cross(in, ids, name, column);
        return column;
    }
    const char *bucketized = ls_tf_key_named(in, ls_tf_cut(in, name, "_bucketized"));
    const ls_tf_tensor input = read_leaf(in, ids, bucketized, column);
    ls_tf_set_key(in, column,
                  ls_tf_column_is(column, "bucketized") ? bucketized : ls_tf_key_named(in, name),
                  input);
    if (count > 0 && ls_tf_column_is(column, "identity"))
        put_count(in, column, "num_buckets", (double)count);
    return column;
}

json_t *ls_tf_read_buckets(ls_tf_reader *in, ls_tf_tensor buckets, const char *name, size_t width)
{
    json_t *column = json_object();
    const char *key = ls_tf_key_named(in, ls_tf_cut(in, name, "_bucketized"));
    ls_tf_set_key(in, column, key, read_buckets(in, buckets, key, (double)width, column));
    return column;
}
