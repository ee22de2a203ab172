/* What a canned estimator's graph shows of its model, which a checkpoint does not. The parts below
 * follow the ops that tf.feature_column and tf.estimator build, back from the logits. */
#ifndef LS_IMPORT_TENSORFLOW_GRAPH_H
#define LS_IMPORT_TENSORFLOW_GRAPH_H

#include "import/tensorflow/model.h"

/* Gives an object with whichever of these the graph shows:
 *   activation, dropout, sparse_combiner, loss_reduction   as settings
 *   dnn_columns, linear_columns   as settings, with the marks below
 *   heads      for each, any of name, task, label_vocabulary and `logits`, their count
 *   weighted   true if rows were weighted
 * It is empty if the graph is of no model that we know. The caller frees it, after a failure too.
 */
ls_status ls_tf_graph_describe(const ls_tf_model *model, json_t **out, ls_error *err);

/* Marks on a column. One that has LS_TF_UNREAD lacks the key that this names, for the reason in
 * LS_TF_REASON. */
#define LS_TF_UNREAD "unread"
#define LS_TF_REASON "reason"
#define LS_TF_FED_AS "fed_as" /* "sparse" or "list", unless each row has one value */
#define LS_TF_ASSET "asset"   /* the name of a vocabulary file in assets/ */

static inline bool ls_tf_column_is(const json_t *column, const char *type)
{
    return ls_json_text_is(column, "type", type);
}

/* The rest is shared by the files that do the reading. */

enum { LS_TF_MOST_CROSSED = 64 };

/* The keys of a cross are named last, as other columns show which input is which. */
typedef struct ls_tf_cross {
    json_t *column; /* borrowed from the facts */
    const char *name;
    ls_tf_tensor inputs[LS_TF_MOST_CROSSED];
} ls_tf_cross;

typedef struct ls_tf_reader {
    const ls_tf_model *model;
    json_t *keys;      /* of the input features whose names are known, by tensor */
    json_t *spellings; /* those names, by their plain form */
    json_t *defaults;  /* of missing numbers, by name */
    ls_buffer crosses; /* of ls_tf_cross */
    bool trains;       /* the graph updates the model */
    bool failed;       /* memory ran out */
    ls_arena arena;
} ls_tf_reader;

/* Both take the value over. */
static inline void ls_tf_put(ls_tf_reader *in, json_t *object, const char *key, json_t *value)
{
    in->failed |= json_object_set_new(object, key, value) != 0;
}

static inline void ls_tf_push(ls_tf_reader *in, json_t *list, json_t *value)
{
    in->failed |= json_array_append_new(list, value) != 0;
}

/* In the reader's arena, and "" when out of memory. */
const char *ls_tf_format(ls_tf_reader *in, const char *format, ...) LS_PRINTF(2, 3);

/* Without an ending, if it has that. */
const char *ls_tf_cut(ls_tf_reader *in, const char *text, const char *ending);

void ls_tf_mark_unknown(ls_tf_reader *in, json_t *column, ls_tf_tensor at); /* its very type */
void ls_tf_mark_unread(ls_tf_reader *in, json_t *column, const char *key, const char *reason);

/* The estimator built the node, and not an input function. */
static inline bool ls_tf_in_model(ls_tf_tensor tensor)
{
    return strncmp(tensor.node->name, "dnn/", strlen("dnn/")) == 0 ||
           ls_tf_is_linear(tensor.node->name);
}

/* Goes back through ops that change only a shape or a type. */
ls_tf_tensor ls_tf_values_of(ls_tf_tensor tensor);

/* The variable that a tensor reads, or its first shard. */
ls_tf_tensor ls_tf_variable_of(ls_tf_tensor tensor);
const char *ls_tf_variable_name(ls_tf_reader *in, ls_tf_tensor variable);

/* inputs.c: the features that the input function gives. */
void ls_tf_find_inputs(ls_tf_reader *in);
const char *ls_tf_key_of(ls_tf_reader *in, ls_tf_tensor input);  /* or NULL */
const char *ls_tf_key_named(ls_tf_reader *in, const char *name); /* as a scope spells it */

/* Gives a column its key, and what is known of that feature. */
void ls_tf_set_key(ls_tf_reader *in, json_t *column, const char *key, ls_tf_tensor input);

void ls_tf_name_crosses(ls_tf_reader *in);

/* normalizer.c: gives a numeric or bucketized column its normalizer, and returns its input. The
 * key may be NULL. */
ls_tf_tensor ls_tf_read_normalizer(ls_tf_reader *in, ls_tf_tensor values, const char *key,
                                   json_t *column);

/* ids.c: the categorical column that gives these ids, with `count` of them if that is not 0. */
json_t *ls_tf_read_ids(ls_tf_reader *in, ls_tf_tensor ids, const char *name, size_t count);
json_t *ls_tf_read_buckets(ls_tf_reader *in, ls_tf_tensor buckets, const char *name, size_t width);

/* columns.c: these take a DNN's input layer, and the sum of a linear model's terms. */
void ls_tf_read_deep_columns(ls_tf_reader *in, ls_tf_tensor layer, json_t *facts);
void ls_tf_read_wide_columns(ls_tf_reader *in, ls_tf_tensor sum, json_t *facts);

/* heads.c */
void ls_tf_read_heads(ls_tf_reader *in, json_t *facts);

#endif
