/* Reads the feature columns that feed a DNN, or the terms of a linear model. */
#include "import/tensorflow/graph.h"

#define INPUT_LAYER "input_layer/"
#define SEGMENT_OPS "SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN"

/* embedding_lookup_sparse, which also serves a linear model's weights. */
typedef struct lookup {
    ls_tf_tensor result, ids, table;
    const char *combiner; /* NULL if the ops are no lookup */
    bool weighted;
    double max_norm; /* 0 for none */
} lookup;

/* Gives the rows that are combined, and sets the combiner and the ids. */
static ls_tf_tensor read_combiner(lookup *found)
{
    ls_tf_tensor sum = found->result;
    if (ls_tf_is(sum, SEGMENT_OPS)) {
        found->combiner = ls_tf_is(sum, "SparseSegmentSum")    ? "sum"
                          : ls_tf_is(sum, "SparseSegmentMean") ? "mean"
                                                               : "sqrtn";
    } else {
        const char *combiner = "sum";
        if (ls_tf_is(sum, "DivNoNan RealDiv Div")) {
            combiner = ls_tf_is(ls_tf_input(sum, 1), "Sqrt") ? "sqrtn" : "mean";
            sum = ls_tf_input(sum, 0);
        }
        found->weighted = ls_tf_is(sum, "SegmentSum");
        if (found->weighted) found->combiner = combiner;
        sum = ls_tf_input(ls_tf_input(sum, 0), 0); /* the rows of the ids, before their weights */
    }
    found->ids = ls_tf_before(ls_tf_input(sum, 1), "Unique");
    return ls_tf_values_of(ls_tf_input(sum, 0));
}

static lookup read_lookup(ls_tf_tensor values)
{
    lookup found = {.result = ls_tf_values_of(values)};
    /* A row with no ids gets zeros. */
    if (ls_tf_is(found.result, "Select SelectV2") && ls_tf_is(ls_tf_input(found.result, 0), "Tile"))
        found.result = ls_tf_input(found.result, 2);
    ls_tf_tensor rows = read_combiner(&found);
    if (strstr(rows.node->name, "clip_by_norm")) {
        const ls_tf_tensor scaled = ls_tf_input(rows, 0);
        found.max_norm = ls_tf_number(ls_tf_input(scaled, 1));
        rows = ls_tf_values_of(ls_tf_input(scaled, 0));
    }
    /* The shards' places come first, and then their rows. */
    if (ls_tf_is(rows, "DynamicStitch ParallelDynamicStitch"))
        rows = ls_tf_values_of(ls_tf_input(rows, rows.node->input_count / 2));
    /* Under a strategy, rows are combined straight from the table. */
    found.table = ls_tf_variable_of(ls_tf_before(rows, "ResourceGather Gather GatherV2"));
    if (!*found.table.node->op || isnan(found.max_norm)) found.combiner = NULL;
    return found;
}

static json_t *unknown_column(ls_tf_reader *in, ls_tf_tensor at)
{
    json_t *column = json_object();
    ls_tf_mark_unknown(in, column, at);
    return column;
}

static json_t *read_categorical(ls_tf_reader *in, ls_tf_tensor ids, const char *name, size_t count,
                                bool weighted)
{
    static const char joint[] = "_weighted_by_";
    if (!weighted) return ls_tf_read_ids(in, ids, name, count);
    const char *end = strstr(name, joint);
    if (!end) return unknown_column(in, ids);
    const char *inner = ls_tf_format(in, "%.*s", (int)(end - name), name);
    return json_pack("{ss so ss}", "type", "weighted", "of", ls_tf_read_ids(in, ids, inner, count),
                     "weight_feature_key", ls_tf_key_named(in, end + strlen(joint)));
}

static const char *after_last(const char *text, const char *mark)
{
    for (const char *found = NULL; (found = strstr(text, mark));)
        text = found + strlen(mark);
    return text;
}

/* Scopes of one name are told apart by _1, _2 and so on. */
static const char *without_number(ls_tf_reader *in, const char *name)
{
    const char *bar = strrchr(name, '_');
    const bool numbered = bar && bar[1] && !bar[1 + strspn(bar + 1, "0123456789")];
    return numbered ? ls_tf_cut(in, name, bar) : name;
}

static const char *scope_of(ls_tf_reader *in, const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? ls_tf_cut(in, name, slash) : name;
}

static bool is_frozen(const ls_tf_reader *in, ls_tf_tensor table, const char *name)
{
    if (in->model->graph.lists_trainable) return !table.node->trainable;
    return ls_tf_lacks_state(in->model, name) || (in->trains && !table.node->writer);
}

/* A shared embedding has just its one member here, and its table's name as `table`. */
static json_t *read_embedding(ls_tf_reader *in, lookup found, const char **name)
{
    const char *variable = ls_tf_variable_name(in, found.table);
    const ls_bundle_tensor *table = ls_tf_value(in->model, variable);
    if (!table) return unknown_column(in, found.table);
    /* The lookup is in a scope of the column's name and _weights. */
    const char *own = after_last(scope_of(in, found.result.node->name), "/");
    own = ls_tf_cut(in, without_number(in, own), "_weights");
    const bool shared = ls_ends_with(own, "_shared_embedding");
    *name = shared ? own : without_number(in, *name);
    const char *inner = ls_tf_cut(in, *name, shared ? "_shared_embedding" : "_embedding");
    json_t *column =
        json_pack("{ss so sI ss}", "type", shared ? "shared_embedding" : "embedding", "of",
                  read_categorical(in, found.ids, inner, table->rows, found.weighted), "dimension",
                  (json_int_t)table->columns, "combiner", found.combiner);
    if (found.max_norm != 0) ls_tf_put(in, column, "max_norm", json_real(found.max_norm));
    if (is_frozen(in, found.table, variable)) ls_tf_put(in, column, "trainable", json_false());
    if (shared)
        ls_tf_put(in, column, "table",
                  json_string(after_last(ls_tf_cut(in, variable, "/embedding_weights"), "/")));
    return column;
}

static json_t *read_indicator(ls_tf_reader *in, ls_tf_tensor counts, const char *name, size_t width)
{
    const bool weighted = ls_tf_is(counts, "ScatterNd");
    const ls_tf_tensor places =
        ls_tf_before(counts, "Sum OneHot ScatterNd SparseSlice SparseReorder");
    if (!ls_tf_is(places, weighted ? "ConcatV2" : "SparseToDense"))
        return unknown_column(in, places);
    return json_pack("{ss so}", "type", "indicator", "of",
                     read_categorical(in, ls_tf_input(places, weighted ? 1 : 2),
                                      ls_tf_cut(in, name, "_indicator"), width, weighted));
}

static json_t *read_numeric(ls_tf_reader *in, ls_tf_tensor values, const char *name, size_t width)
{
    json_t *column = json_pack("{ss}", "type", "numeric");
    const char *key = ls_tf_key_named(in, name);
    ls_tf_set_key(in, column, key, ls_tf_read_normalizer(in, values, key, column));
    if (width > 1) ls_tf_put(in, column, "shape", ls_json_count(width));
    return column;
}

/* `flat` reshapes a column's numbers to [batch, width]. `name` may come with a scope's number. */
static json_t *read_dense(ls_tf_reader *in, ls_tf_tensor flat, const char **name, bool numbered)
{
    const double size = ls_tf_number(ls_tf_input(ls_tf_input(flat, 1), 1));
    const size_t width = size >= 1 && size <= INT32_MAX ? (size_t)size : ls_tf_row_width(flat);
    const ls_tf_tensor values = ls_tf_values_of(flat),
                       inner = ls_tf_values_of(ls_tf_input(values, 0));
    const lookup found = read_lookup(flat);
    if (found.combiner) return read_embedding(in, found, name);
    const char *bare = without_number(in, *name);
    const bool is_own = ls_tf_in_model(values), has_ids = ls_ends_with(bare, "_indicator");
    if (numbered || (is_own && (has_ids || ls_ends_with(bare, "_bucketized")))) *name = bare;
    if (width == 0) return unknown_column(in, flat);
    if (is_own && has_ids && ls_tf_is(values, "Sum ScatterNd SparseToDense"))
        return read_indicator(in, values, *name, width);
    if (is_own && ls_tf_is(values, "OneHot") && ls_tf_is(inner, "Bucketize")) {
        const double depth = ls_tf_number(ls_tf_input(values, 1));
        return ls_tf_read_buckets(in, inner, *name,
                                  depth >= 1 && depth <= size ? width / (size_t)depth : 1);
    }
    if (is_own && strstr(values.node->name, "_embedding_weights"))
        return unknown_column(in, values);
    return read_numeric(in, flat, *name, width);
}

/* The members of a shared embedding join in one column. */
static void add_column(ls_tf_reader *in, json_t *columns, json_t *shared, json_t *column,
                       const char *name)
{
    const char *table = ls_json_text(column, "table");
    json_t *group = table ? json_object_get(shared, table) : NULL,
           *of = json_object_get(column, "of");
    if (table) ls_tf_put(in, of, "name", json_string(ls_tf_cut(in, name, "_shared_embedding")));
    if (group) {
        ls_tf_push(in, json_object_get(group, "of"), json_incref(of));
        json_decref(column);
        return;
    }
    ls_tf_put(in, column, "name", json_string(table ? table : name));
    if (table) {
        ls_tf_put(in, shared, table, json_incref(column));
        ls_tf_put(in, column, "of", json_pack("[O]", of));
        (void)json_object_del(column, "table");
    }
    ls_tf_push(in, columns, column);
}

void ls_tf_read_deep_columns(ls_tf_reader *in, ls_tf_tensor layer, json_t *facts)
{
    layer = ls_tf_before(layer, "Identity");
    const bool several = ls_tf_is(layer, "ConcatV2") && layer.node->input_count > 1;
    json_t *columns = json_array(), *shared = json_object();
    for (size_t i = 0; i < (several ? layer.node->input_count - 1 : 1); i++) {
        const ls_tf_tensor flat = several ? ls_tf_input(layer, i) : layer;
        const char *name = after_last(scope_of(in, flat.node->name), INPUT_LAYER);
        /* v2 opens each column's scope twice, so that its ops are always in a numbered one. */
        json_t *column = read_dense(in, flat, &name, in->model->v2);
        add_column(in, columns, shared, column, name);
    }
    ls_tf_put(in, facts, "dnn_columns", columns);
    json_decref(shared);
}

static json_t *read_term(ls_tf_reader *in, ls_tf_tensor term, const char **name, json_t *facts)
{
    const lookup found = read_lookup(term);
    const bool dense = ls_tf_is(term, "MatMul");
    const char *variable =
        ls_tf_variable_name(in, dense ? ls_tf_variable_of(ls_tf_input(term, 1)) : found.table);
    const ls_bundle_tensor *weights = ls_tf_value(in->model, variable);
    *name = after_last(scope_of(in, weights ? variable : term.node->name), "linear_model/");
    if (!weights || (!dense && !found.combiner)) return unknown_column(in, term);
    if (dense) return read_dense(in, ls_tf_input(term, 0), name, false);
    ls_tf_put(in, facts, "sparse_combiner", json_string(found.combiner));
    return read_categorical(in, found.ids, *name, weights->rows, found.weighted);
}

void ls_tf_read_wide_columns(ls_tf_reader *in, ls_tf_tensor sum, json_t *facts)
{
    sum = ls_tf_before(sum, "Identity");
    const bool several = ls_tf_is(sum, "AddN");
    json_t *columns = json_array(), *shared = json_object();
    for (size_t i = 0; i < (several ? sum.node->input_count : 1); i++) {
        const char *name = "";
        json_t *column = read_term(in, several ? ls_tf_input(sum, i) : sum, &name, facts);
        add_column(in, columns, shared, column, name);
    }
    ls_tf_put(in, facts, "linear_columns", columns);
    json_decref(shared);
}
