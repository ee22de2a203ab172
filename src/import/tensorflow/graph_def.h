/* Reads a TensorFlow graph: a GraphDef, alone or inside a MetaGraphDef or a SavedModel. */
#ifndef LS_IMPORT_TENSORFLOW_GRAPH_DEF_H
#define LS_IMPORT_TENSORFLOW_GRAPH_DEF_H

#include "base/dictionary.h"
#include "base/json.h"
#include "base/proto/protobuf.h"

/* TensorFlow's DataType. */
enum { LS_TF_FLOAT = 1, LS_TF_DOUBLE, LS_TF_INT32, LS_TF_STRING = 7, LS_TF_INT64 = 9 };

typedef struct ls_tf_node ls_tf_node;

/* One output of a node. The node is never NULL: where there is none, it has the name and op "" and
 * no inputs, so that a pattern can be followed to its end and checked once. */
typedef struct ls_tf_tensor {
    const ls_tf_node *node;
    size_t output;
} ls_tf_tensor;

struct ls_tf_node {
    const char *name, *op; /* in a function, the name starts with the function's number and @ */
    ls_tf_tensor *inputs;  /* without those that only order the ops */
    size_t input_count;
    const ls_tf_node *writer; /* what fills this lookup table, or trains this variable; or NULL */
    bool trainable;           /* the graph's collection of such variables lists it */
    const char *asset;        /* the file in assets/ that a SavedModel feeds in its place */
    const char *feature;      /* the name under which a signature feeds it */
    ls_proto message;
};

/* Starts as {0}. Release it after a failure too. */
typedef struct ls_graph_def {
    const char *path;  /* NULL if there is no graph */
    ls_tf_node *nodes; /* those of its functions too */
    size_t count;
    bool lists_trainable;
    ls_dictionary names;
    ls_buffer wire;
    ls_arena arena;
} ls_graph_def;

/* The name says what the file holds: saved_model.pb or .pbtxt, a checkpoint's .meta, or else a
 * GraphDef as text. Of a SavedModel's graphs it takes the one for serving. */
ls_status ls_graph_def_read(const char *path, ls_graph_def *graph, ls_error *err);
void ls_graph_def_release(ls_graph_def *graph);

extern const ls_tf_node ls_tf_no_node;

static inline ls_tf_tensor ls_tf_input(ls_tf_tensor of, size_t index)
{
    return index < of.node->input_count ? of.node->inputs[index]
                                        : (ls_tf_tensor){.node = &ls_tf_no_node};
}

static inline bool ls_tf_same(ls_tf_tensor a, ls_tf_tensor b)
{
    return a.node == b.node && a.output == b.output;
}

/* Whether its op is one of `ops`, which spaces divide. */
bool ls_tf_is(ls_tf_tensor tensor, const char *ops);

/* A walk along inputs gives up after so many steps, since a graph may have cycles. */
enum { LS_TF_LONGEST_WALK = 128 };

/* Goes back through the first input of any of these ops. */
ls_tf_tensor ls_tf_before(ls_tf_tensor tensor, const char *ops);

/* The fields of an AttrValue, and of its list. */
enum {
    LS_TF_ATTR_LIST = 1,
    LS_TF_ATTR_TEXT,
    LS_TF_ATTR_INTEGER,
    LS_TF_ATTR_FLOAT,
    LS_TF_ATTR_FLAG,
    LS_TF_ATTR_TYPE,
    LS_TF_ATTR_SHAPE,
    LS_TF_ATTR_TENSOR
};

/* An attribute that is an integer, a flag or a type; 0 if it is absent. */
int64_t ls_tf_attribute(const ls_tf_node *node, const char *name);

/* The values of an attribute that is a list of texts, integers, floats or types. Like the next, it
 * gives a new array, with floats in their fewest digits and an infinity as the largest float. NULL
 * means that JSON cannot hold a value, or that memory ran out. */
json_t *ls_tf_attribute_list(const ls_tf_node *node, const char *name);

/* The values of a constant, or just one if it is filled with that. NULL for any other tensor. */
json_t *ls_tf_constant(ls_tf_tensor tensor);

/* NaN unless the tensor is a constant of one number. */
double ls_tf_number(ls_tf_tensor tensor);

/* The size of a batch's rows, by the shapes that the graph records. 0 if that is not known. */
size_t ls_tf_row_width(ls_tf_tensor tensor);

#endif
