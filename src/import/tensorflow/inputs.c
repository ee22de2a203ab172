/* Which feature each input of a canned estimator's graph is. A SavedModel names them. A training
 * graph does not, so there they are named after the columns that read them. */
#include "import/tensorflow/graph.h"

static const char *tensor_name(ls_tf_reader *in, ls_tf_tensor tensor)
{
    return ls_tf_format(in, "%s:%zu", tensor.node->name, tensor.output);
}

const char *ls_tf_key_of(ls_tf_reader *in, ls_tf_tensor input)
{
    return ls_json_text(in->keys, tensor_name(in, input));
}

const char *ls_tf_key_named(ls_tf_reader *in, const char *name)
{
    const char *key = ls_json_text(in->spellings, ls_tf_plain_name(&in->arena, ls_text_of(name)));
    return key ? key : name;
}

static void add_input(ls_tf_reader *in, const char *key, ls_tf_tensor tensor)
{
    if (!key || ls_utf8_valid_length(key, strlen(key)) < strlen(key)) return;
    ls_tf_put(in, in->keys, tensor_name(in, tensor), json_string(key));
    ls_tf_put(in, in->spellings, ls_tf_plain_name(&in->arena, ls_text_of(key)), json_string(key));
}

/* One number, or a list of them if they differ. */
static void add_default(ls_tf_reader *in, const char *key, ls_tf_tensor tensor)
{
    json_t *values = ls_tf_constant(tensor), *first = json_array_get(values, 0);
    bool alike = true;
    for (size_t i = 1; i < json_array_size(values); i++)
        alike &= json_equal(first, json_array_get(values, i));
    if (key && json_is_number(first))
        ls_tf_put(in, in->defaults, key, json_incref(alike ? first : values));
    json_decref(values);
}

static json_t *constant_inputs(ls_tf_reader *in, ls_tf_tensor parse, size_t first,
                               const char *count)
{
    json_t *all = json_array();
    const size_t wanted = (size_t)ls_tf_attribute(parse.node, count);
    for (size_t i = 0; i < ls_min(wanted, parse.node->input_count); i++) {
        json_t *one = ls_tf_constant(ls_tf_input(parse, first + i));
        ls_tf_push(in, all,
                   json_array_size(one) > 0 ? json_incref(json_array_get(one, 0)) : json_null());
        json_decref(one);
    }
    return all;
}

/* Each op that parses Examples ends its inputs with a default for each dense key. Its outputs are
 * the sparse features' indices, values and shapes, and then the dense features. */
static void add_parsed(ls_tf_reader *in, ls_tf_tensor parse)
{
    json_t *sparse = NULL, *dense = NULL;
    if (ls_tf_is(parse, "ParseExampleV2")) {
        sparse = ls_tf_constant(ls_tf_input(parse, 2));
        dense = ls_tf_constant(ls_tf_input(parse, 3));
    } else if (ls_tf_is(parse, "ParseExample")) {
        sparse = constant_inputs(in, parse, 2, "Nsparse");
        dense = constant_inputs(in, parse, 2 + json_array_size(sparse), "Ndense");
    } else {
        sparse = ls_tf_attribute_list(parse.node, "sparse_keys");
        dense = ls_tf_attribute_list(parse.node, "dense_keys");
    }
    const size_t sparse_count = json_array_size(sparse), dense_count = json_array_size(dense);
    for (size_t i = 0; i < sparse_count; i++)
        add_input(in, json_string_value(json_array_get(sparse, i)),
                  (ls_tf_tensor){.node = parse.node, .output = sparse_count + i});
    for (size_t i = 0; i < dense_count; i++) {
        const char *key = json_string_value(json_array_get(dense, i));
        add_input(in, key, (ls_tf_tensor){.node = parse.node, .output = 3 * sparse_count + i});
        add_default(in, key, ls_tf_input(parse, parse.node->input_count - dense_count + i));
    }
    json_decref(sparse);
    json_decref(dense);
}

void ls_tf_find_inputs(ls_tf_reader *in)
{
    for (size_t i = 0; i < in->model->graph.count; i++) {
        const ls_tf_tensor each = {.node = &in->model->graph.nodes[i]};
        add_input(in, each.node->feature, each);
        if (ls_tf_is(each, "ParseExample ParseExampleV2 ParseSingleExample ParseExampleDataset "
                           "ParseExampleDatasetV2 ExperimentalParseExampleDataset"))
            add_parsed(in, each);
    }
}

void ls_tf_set_key(ls_tf_reader *in, json_t *column, const char *key, ls_tf_tensor input)
{
    ls_tf_put(in, column, "key", json_string(key));
    const char *fed = ls_tf_key_of(in, input);
    if (!fed && in->model->serves &&
        json_object_get(in->spellings, ls_tf_plain_name(&in->arena, ls_text_of(key))))
        ls_tf_mark_unread(
            in, column, "key",
            ls_tf_format(in, "the serving input function changes it by the op %s", input.node->op));
    else if (!fed)
        ls_tf_put(in, in->keys, tensor_name(in, input), json_string(key));

    json_t *stand_in = json_object_get(in->defaults, fed ? fed : key);
    if (!stand_in || !(ls_tf_column_is(column, "numeric") || ls_tf_column_is(column, "bucketized")))
        return;
    if (json_is_number(stand_in))
        ls_tf_put(in, column, "default_value", json_incref(stand_in));
    else if (!json_object_get(column, LS_TF_UNREAD))
        ls_tf_mark_unread(in, column, "default_value", "its values have different defaults");
}

/* A dataset gives a sparse feature in one piece, which is then taken apart. */
static ls_tf_tensor dataset_output(ls_tf_tensor input)
{
    return ls_tf_before(input, "DeserializeSparse");
}

/* The keys in a cross's name, sorted. False unless there are `count`. */
static bool split_keys(ls_tf_reader *in, const char *name, const char **keys, size_t count)
{
    size_t found = 0;
    for (const char *end = name; end; name = end ? end + strlen("_X_") : NULL) {
        if (found == count) return false;
        end = strstr(name, "_X_");
        const char *part = end ? ls_tf_format(in, "%.*s", (int)(end - name), name) : name;
        keys[found++] = ls_tf_key_named(in, ls_tf_cut(in, part, "_bucketized"));
    }
    ls_sort_strings(keys, found);
    return found == count;
}

/* A dataset's outputs are in the order of its features' names. */
static const char *key_by_order(const ls_tf_cross *cross, size_t count, ls_tf_tensor input,
                                const char *const *keys)
{
    input = dataset_output(input);
    size_t earlier = 0;
    for (size_t i = 0; i < count; i++) {
        const ls_tf_tensor other = dataset_output(cross->inputs[i]);
        if (other.node != input.node) return NULL;
        earlier += other.output < input.output;
    }
    return ls_tf_is(input, "IteratorGetNext IteratorGetNextSync") ? keys[earlier] : NULL;
}

static bool lists_key(const char *const *keys, size_t count, const char *key)
{
    for (size_t i = 0; key && i < count; i++)
        if (strcmp(keys[i], key) == 0) return true;
    return false;
}

static void name_cross(ls_tf_reader *in, const ls_tf_cross *cross)
{
    const json_t *columns = json_object_get(cross->column, "keys");
    const size_t count = json_array_size(columns);
    const char **keys = LS_NEW(&in->arena, const char *, count);
    const bool split = keys && split_keys(in, cross->name, keys, count);
    for (size_t i = 0; i < count; i++) {
        const ls_tf_tensor input = cross->inputs[i];
        const char *key = ls_tf_key_of(in, input);
        if (split && !lists_key(keys, count, key)) key = key_by_order(cross, count, input, keys);
        if (key)
            ls_tf_set_key(in, json_array_get(columns, i), key, input);
        else
            ls_tf_mark_unread(in, cross->column, "keys", "the graph does not name its inputs");
    }
}

void ls_tf_name_crosses(ls_tf_reader *in)
{
    for (size_t i = 0; !in->failed && i < in->crosses.size / sizeof(ls_tf_cross); i++)
        name_cross(in, (const ls_tf_cross *)in->crosses.data + i);
}
