/* A model_fn in Python, and the builders that it calls. */
#include "core.h"

/* A network's capsule changes its name when its model_fn returns, and a tensor's capsule holds its
 * network's. So neither can be used once its memory is gone. */
static const char network_kind[] = "lockstep.network", ended_kind[] = "lockstep.ended_network",
                  tensor_kind[] = "lockstep.tensor";

/* One call of a builder. In place of an argument of the wrong type, it gets a zero. No
 * conversion runs Python code, so the network cannot end meanwhile. */
typedef struct call {
    const char *name;
    PyObject *owner, *arguments;
    ls_network *network;
    ls_graph *graph;
    PyObject *misfit;   /* the first argument of the wrong type, */
    const char *wanted; /* and what it should be */
    void *list;         /* the one that a builder may take */
    size_t id_count;    /* that ls_network_ids gave */
    ls_tensor *mask;    /* that ls_network_sequence gave */
} call;

static bool expect(call *in, bool holds, const char *wanted, PyObject *given)
{
    if (holds && !in->misfit) return true;
    if (!in->misfit) {
        in->misfit = given;
        in->wanted = wanted;
    }
    return false;
}

static PyObject *argument(const call *in, Py_ssize_t place)
{
    return place < PyTuple_Size(in->arguments) ? PyTuple_GetItem(in->arguments, place) : Py_None;
}

static ls_tensor *as_tensor(call *in, PyObject *given)
{
    const bool ours =
        PyCapsule_IsValid(given, tensor_kind) && PyCapsule_GetContext(given) == in->owner;
    return expect(in, ours, "a tensor", given) ? PyCapsule_GetPointer(given, tensor_kind) : NULL;
}

static size_t as_size(call *in, PyObject *given)
{
    int overflow = 0;
    const long long size =
        PyLong_Check(given) ? PyLong_AsLongLongAndOverflow(given, &overflow) : -1;
    return expect(in, size >= 0, "a count", given) ? (size_t)size : 0;
}

static float as_real(call *in, PyObject *given)
{
    const bool is_number = PyFloat_CheckExact(given) || PyLong_CheckExact(given);
    return expect(in, is_number, "a number", given) ? (float)PyFloat_AsDouble(given) : 0;
}

static const char *as_text(call *in, PyObject *given)
{
    const char *text = NULL;
    return expect(in, PyUnicode_Check(given), "a name", given) && PyArg_Parse(given, "s", &text)
               ? text
               : "";
}

static size_t length_of(PyObject *given)
{
    return PyTuple_Check(given) ? (size_t)PyTuple_Size(given) : 0;
}

/* Of tensors, or else of sizes. */
static void *as_list(call *in, PyObject *given, bool of_tensors)
{
    in->list = calloc(length_of(given) + 1, of_tensors ? sizeof(ls_tensor *) : sizeof(size_t));
    if (!in->list) return PyErr_NoMemory();
    for (size_t i = 0; i < length_of(given); i++) {
        PyObject *item = PyTuple_GetItem(given, (Py_ssize_t)i);
        if (of_tensors)
            ((ls_tensor **)in->list)[i] = as_tensor(in, item);
        else
            ((size_t *)in->list)[i] = as_size(in, item);
    }
    return in->list;
}

#define TENSOR(place) as_tensor(in, argument(in, place))
#define OPTIONAL(place) (argument(in, place) == Py_None ? NULL : TENSOR(place))
#define SIZE(place) as_size(in, argument(in, place))
#define CHOICE(type, place) ((type)SIZE(place))
#define FLAG(place) (argument(in, place) == Py_True)
#define REAL(place) as_real(in, argument(in, place))
#define TEXT(place) as_text(in, argument(in, place))
#define TENSORS(place) as_list(in, argument(in, place), true), length_of(argument(in, place))
#define SIZES(place) as_list(in, argument(in, place), false), length_of(argument(in, place))

/* A new builder takes a row here, and a typed function in lockstep/nn.py. A row has the arguments
 * of ls_graph_NAME, or a whole call that gives a tensor, or one that gives nothing. */
// clang-format off
#define BUILDERS(GRAPH, TENSOR_OF, OTHER)                                                          \
    GRAPH(constant, REAL(0))                                                                       \
    GRAPH(variable, TEXT(0), CHOICE(ls_variable_kind, 1), SIZE(2), SIZE(3),                        \
          CHOICE(ls_initializer, 4), REAL(5))                                                      \
    GRAPH(add, TENSOR(0), TENSOR(1))                                                               \
    GRAPH(subtract, TENSOR(0), TENSOR(1))                                                          \
    GRAPH(multiply, TENSOR(0), TENSOR(1))                                                          \
    GRAPH(divide, TENSOR(0), TENSOR(1))                                                            \
    GRAPH(negate, TENSOR(0))                                                                       \
    GRAPH(sqrt, TENSOR(0))                                                                         \
    GRAPH(exp, TENSOR(0))                                                                          \
    GRAPH(log, TENSOR(0))                                                                          \
    GRAPH(relu, TENSOR(0))                                                                         \
    GRAPH(gelu, TENSOR(0))                                                                         \
    GRAPH(tanh, TENSOR(0))                                                                         \
    GRAPH(sigmoid, TENSOR(0))                                                                      \
    GRAPH(greater, TENSOR(0), TENSOR(1))                                                           \
    GRAPH(equal, TENSOR(0), TENSOR(1))                                                             \
    GRAPH(select, TENSOR(0), TENSOR(1), TENSOR(2))                                                 \
    GRAPH(stop_gradient, TENSOR(0))                                                                \
    GRAPH(matmul, TENSOR(0), TENSOR(1))                                                            \
    GRAPH(sum_columns, TENSOR(0))                                                                  \
    GRAPH(sum_rows, TENSOR(0))                                                                     \
    GRAPH(batch_mean, TENSOR(0))                                                                   \
    GRAPH(reshape, TENSOR(0), SIZES(1))                                                            \
    GRAPH(flatten, TENSOR(0))                                                                      \
    GRAPH(transpose, TENSOR(0), SIZE(1), SIZE(2))                                                  \
    GRAPH(concat_along, TENSORS(0), SIZE(1))                                                       \
    GRAPH(slice_along, TENSOR(0), SIZE(1), SIZE(2), SIZE(3))                                       \
    GRAPH(product, TENSOR(0), TENSOR(1))                                                           \
    GRAPH(lower_triangle, TENSOR(0))                                                               \
    GRAPH(batch_products, TENSOR(0), TENSOR(1), ls_network_batch_size(in->network))                \
    GRAPH(batch_values, TENSOR(0), ls_network_batch_size(in->network))                             \
    GRAPH(batch_identity, ls_network_batch_size(in->network))                                      \
    GRAPH(pool_1d, TENSOR(0), CHOICE(ls_pooling, 1), SIZE(2), SIZE(3), CHOICE(ls_padding, 4))      \
    GRAPH(pool_2d, TENSOR(0), CHOICE(ls_pooling, 1), SIZE(2), SIZE(3), SIZE(4),                    \
          CHOICE(ls_padding, 5))                                                                   \
    GRAPH(pool, TENSOR(0), CHOICE(ls_pooling, 1), OPTIONAL(2))                                     \
    GRAPH(combine, TENSOR(0), TENSOR(1), OPTIONAL(2), CHOICE(ls_combiner, 3), REAL(4))             \
    GRAPH(indicator, TENSOR(0), OPTIONAL(1), SIZE(2))                                              \
    GRAPH(sequence, TENSOR(0), TENSOR(1), SIZE(2))                                                 \
    GRAPH(sequence_mask, TENSOR(0), TENSOR(1), SIZE(2))                                            \
    GRAPH(id_values, TENSOR(0), SIZE(1), SIZE(2))                                                  \
    GRAPH(masked_softmax, TENSOR(0), OPTIONAL(1), FLAG(2))                                         \
    GRAPH(log_sum_exp, TENSOR(0))                                                                  \
    GRAPH(attend, TENSOR(0), TENSOR(1), TENSOR(2), OPTIONAL(3), SIZE(4), FLAG(5))                  \
    GRAPH(softmax_loss, TENSOR(0), TENSOR(1))                                                      \
    GRAPH(sigmoid_loss, TENSOR(0), TENSOR(1))                                                      \
    GRAPH(dropout, TENSOR(0), REAL(1))                                                             \
    GRAPH(dense, TENSOR(0), SIZE(1))                                                               \
    GRAPH(embedding, TENSOR(0), SIZE(1), SIZE(2), CHOICE(ls_combiner, 3))                          \
    GRAPH(conv_1d, TENSOR(0), SIZE(1), SIZE(2), SIZE(3), CHOICE(ls_padding, 4))                    \
    GRAPH(conv_2d, TENSOR(0), SIZE(1), SIZE(2), SIZE(3), SIZE(4), CHOICE(ls_padding, 5))           \
    GRAPH(attention, TENSOR(0), TENSOR(1), OPTIONAL(2), SIZE(3), FLAG(4))                          \
    GRAPH(position_embedding, TENSOR(0))                                                           \
    GRAPH(layer_norm, TENSOR(0))                                                                   \
    GRAPH(batch_norm, TENSOR(0), REAL(1))                                                          \
    TENSOR_OF(feature, ls_network_feature(in->network, TEXT(0)))                                   \
    TENSOR_OF(features, ls_network_features(in->network))                                          \
    TENSOR_OF(side_features, ls_network_side_features(in->network, CHOICE(ls_side, 0))) \
    TENSOR_OF(linear, ls_network_linear(in->network, SIZE(0), CHOICE(ls_combiner, 1)))             \
    TENSOR_OF(ids, ls_network_ids(in->network, TEXT(0), &in->id_count))                            \
    TENSOR_OF(feature_sequence, ls_network_sequence(in->network, TEXT(0), SIZE(1), &in->mask))     \
    TENSOR_OF(label, ls_network_label(in->network))                                                \
    OTHER(enter, ls_graph_enter(in->graph, "%s", TEXT(0)))                                         \
    OTHER(enter_shared, ls_graph_enter_shared(in->graph, "%s", TEXT(0)))                           \
    OTHER(leave, ls_graph_leave(in->graph))                                                        \
    OTHER(set_feature, ls_network_set_feature(in->network, TEXT(0), TENSOR(1)))                    \
    OTHER(set_logits, ls_network_set_logits(in->network, TENSOR(0)))                               \
    OTHER(set_towers, ls_network_set_towers(in->network, TENSOR(0), TENSOR(1))) \
    OTHER(add_member, ls_network_add_member(in->network, TENSOR(0)))                               \
    OTHER(set_losses, ls_network_set_losses(in->network, TENSOR(0)))                               \
    OTHER(add_penalty, ls_network_add_penalty(in->network, TENSOR(0)))                             \
    OTHER(add_output, ls_network_add_output(in->network, TEXT(0), TENSOR(1)))                      \
    OTHER(add_summary, ls_network_add_summary(in->network, TENSOR(1), "%s", TEXT(0)))

#define DEFINE(name, result) static ls_tensor *build_##name(call *in) { return result; }
#define DEFINE_GRAPH(name, ...) DEFINE(name, ls_graph_##name(in->graph, __VA_ARGS__))
#define DEFINE_OTHER(name, statement) DEFINE(name, ((statement), NULL))
BUILDERS(DEFINE_GRAPH, DEFINE, DEFINE_OTHER)

#define ROW(name, ...) {#name, build_##name},
static const struct builder {
    const char *name;
    ls_tensor *(*build)(call *in);
} builders[] = {BUILDERS(ROW, ROW, ROW) {0}};
// clang-format on

static void release_owner(PyObject *tensor)
{
    Py_XDECREF(PyCapsule_GetContext(tensor));
}

static PyObject *give_tensor(const call *in, ls_tensor *tensor)
{
    PyObject *capsule = PyCapsule_New(tensor, tensor_kind, release_owner);
    if (capsule) (void)PyCapsule_SetContext(capsule, Py_NewRef(in->owner));
    return Py_BuildValue("N(nnnn)n", capsule, ls_tensor_rows(tensor), ls_tensor_size(tensor, 0),
                         ls_tensor_size(tensor, 1), ls_tensor_size(tensor, 2), in->id_count);
}

FUNCTION(build)
{
    call in = {0};
    if (!PyArg_ParseTuple(args, "OsO!", &in.owner, &in.name, &PyTuple_Type, &in.arguments) ||
        !(in.network = PyCapsule_GetPointer(in.owner, network_kind)))
        return NULL;
    in.graph = ls_network_graph(in.network);
    const struct builder *builder = builders;
    while (builder->name && strcmp(builder->name, in.name) != 0)
        builder++;
    if (!builder->name) return PyErr_Format(PyExc_LookupError, "no builder is named %s", in.name);
    ls_tensor *made = builder->build(&in);
    free(in.list);
    if (PyErr_Occurred()) return NULL;
    if (in.misfit && PyCapsule_CheckExact(in.misfit))
        return PyErr_Format(PyExc_TypeError, "%s takes %s, not a tensor", in.name, in.wanted);
    if (in.misfit)
        return PyErr_Format(PyExc_TypeError, "%s takes %s, not %R", in.name, in.wanted, in.misfit);
    ls_error err;
    if (ls_graph_check(in.graph, &err) != LS_OK) return raise_error(&err, NULL);
    if (!made) return PyTuple_New(0);
    PyObject *first = give_tensor(&in, made);
    return first && in.mask ? Py_BuildValue("(NN)", first, give_tensor(&in, in.mask))
                            : Py_BuildValue("(N)", first);
}

FUNCTION(list_features)
{
    PyObject *capsule = NULL;
    if (!PyArg_ParseTuple(args, "O", &capsule)) return NULL;
    const ls_network *network = PyCapsule_GetPointer(capsule, network_kind);
    const size_t count = ls_network_feature_count(network);
    PyObject *list = network ? PyList_New((Py_ssize_t)count) : NULL;
    for (size_t i = 0; list && i < count; i++) {
        PyObject *item = Py_BuildValue(
            "ssN", ls_network_feature_name(network, i), ls_network_feature_key(network, i),
            PyBool_FromLong(ls_network_feature_is_embedding(network, i)));
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) < 0) Py_CLEAR(list);
    }
    return list;
}

ls_status call_model_fn(void *function, ls_network *network, ls_error *err)
{
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *capsule = PyCapsule_New(network, network_kind, NULL), *failure = NULL;
    if (capsule) {
        failure =
            PyObject_CallFunction(function, "Oinn", capsule, ls_network_is_training(network),
                                  ls_network_batch_size(network), ls_network_logit_count(network));
        (void)PyCapsule_SetName(capsule, ended_kind);
    }
    if (!failure) PyErr_WriteUnraisable(function);
    const ls_status status = !failure             ? LS_OUT_OF_MEMORY
                             : failure == Py_None ? LS_OK
                                                  : LS_INVALID_ARGUMENT;
    if (status == LS_INVALID_ARGUMENT && PyBytes_Check(failure))
        (void)snprintf(err->message, sizeof err->message, "%s", PyBytes_AsString(failure));
    Py_XDECREF(failure);
    Py_XDECREF(capsule);
    PyGILState_Release(state);
    return status;
}

PyMethodDef graph_functions[] = {METHOD(build), METHOD(list_features), {0}};
