/* Finds the layers of a canned estimator in its graph. */
#include "import/tensorflow/graph.h"

#include "base/text/digits.h"

const char *ls_tf_format(ls_tf_reader *in, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    const char *text = ls_arena_vformat(&in->arena, format, values);
    va_end(values);
    return text ? text : "";
}

const char *ls_tf_cut(ls_tf_reader *in, const char *text, const char *ending)
{
    if (!ls_ends_with(text, ending)) return text;
    return ls_tf_format(in, "%.*s", (int)(strlen(text) - strlen(ending)), text);
}

void ls_tf_mark_unread(ls_tf_reader *in, json_t *column, const char *key, const char *reason)
{
    ls_tf_put(in, column, LS_TF_UNREAD, json_string(key));
    ls_tf_put(in, column, LS_TF_REASON, ls_json_printable(reason));
}

void ls_tf_mark_unknown(ls_tf_reader *in, json_t *column, ls_tf_tensor at)
{
    ls_tf_mark_unread(in, column, "type",
                      ls_tf_format(in, "it has the op %s, at '%s'", at.node->op, at.node->name));
}

static bool truncates(ls_tf_tensor cast)
{
    return ls_tf_attribute(cast.node, "SrcT") <= LS_TF_DOUBLE &&
           ls_tf_attribute(cast.node, "DstT") > LS_TF_DOUBLE;
}

ls_tf_tensor ls_tf_values_of(ls_tf_tensor tensor)
{
    for (size_t step = 0; step < LS_TF_LONGEST_WALK; step++) {
        if (!ls_tf_is(tensor, "Identity Reshape ExpandDims Squeeze EnsureShape") &&
            (!ls_tf_is(tensor, "Cast") || truncates(tensor)))
            break;
        tensor = ls_tf_input(tensor, 0);
    }
    return tensor;
}

ls_tf_tensor ls_tf_variable_of(ls_tf_tensor tensor)
{
    tensor = ls_tf_before(tensor, "Identity ReadVariableOp ConcatV2");
    return ls_tf_is(tensor, "VarHandleOp VariableV2") ? tensor
                                                      : (ls_tf_tensor){.node = &ls_tf_no_node};
}

const char *ls_tf_variable_name(ls_tf_reader *in, ls_tf_tensor variable)
{
    return ls_tf_cut(in, variable.node->name, "/part_0");
}

/* What the first BiasAdd of this variable adds it to. */
static ls_tf_tensor before_bias(const ls_tf_model *model, const char *bias)
{
    const ls_tf_node *variable = ls_tf_variable_node(model, bias);
    for (size_t i = 0; variable && i < model->graph.count; i++) {
        const ls_tf_tensor sum = {.node = &model->graph.nodes[i]};
        if (ls_tf_is(sum, "BiasAdd") && ls_tf_variable_of(ls_tf_input(sum, 1)).node == variable)
            return ls_tf_input(sum, 0);
    }
    return (ls_tf_tensor){.node = &ls_tf_no_node};
}

static ls_tf_tensor before_dropout(ls_tf_reader *in, ls_tf_tensor x, json_t *facts)
{
    for (size_t step = 0; step < LS_TF_LONGEST_WALK && strstr(x.node->name, "/dropout"); step++) {
        const double scale = ls_tf_number(ls_tf_input(x, 1));
        const double kept = ls_tf_is(x, "Mul") ? 1 / scale : scale;
        if (kept > 0 && kept < 1)
            ls_tf_put(in, facts, "dropout", json_real(ls_round_to_digits(1 - kept, 5)));
        x = ls_tf_input(x, ls_tf_is(x, "Select SelectV2"));
    }
    return x;
}

/* 0.5 x (1 + erf(x / √2)) */
static bool is_gelu(ls_tf_tensor y)
{
    const ls_tf_tensor half = ls_tf_input(y, 0), sum = ls_tf_input(y, 1), erf = ls_tf_input(sum, 1),
                       scaled = ls_tf_input(erf, 0);
    return ls_tf_is(y, "Mul") && ls_tf_is(half, "Mul") &&
           ls_tf_number(ls_tf_input(half, 0)) == 0.5 && ls_tf_is(ls_tf_input(half, 1), "BiasAdd") &&
           ls_tf_is(sum, "Add AddV2") && ls_tf_number(ls_tf_input(sum, 0)) == 1 &&
           ls_tf_is(erf, "Erf") && ls_tf_is(scaled, "RealDiv") &&
           ls_tf_is(ls_tf_input(scaled, 0), "BiasAdd") &&
           fabs(ls_tf_number(ls_tf_input(scaled, 1)) - M_SQRT2) < 1e-6;
}

static const char *activation_of(ls_tf_tensor y)
{
    static const char *const names[][2] = {
        {"Relu", "relu"}, {"Tanh", "tanh"}, {"Sigmoid", "sigmoid"}};
    for (size_t i = 0; i < LS_COUNT(names); i++)
        if (ls_tf_is(y, names[i][0]) &&
            ls_tf_is(ls_tf_before(ls_tf_input(y, 0), "Identity"), "BiasAdd"))
            return names[i][1];
    return is_gelu(y) ? "gelu" : NULL;
}

/* Every hidden layer is alike, so the last speaks for all. */
static ls_status read_hidden_layer(ls_tf_reader *in, ls_tf_tensor y, json_t *facts, ls_error *err)
{
    y = ls_tf_before(y, "Identity");
    if (ls_ends_with(y.node->name, "/batchnorm/add_1")) y = ls_tf_input(ls_tf_input(y, 0), 0);
    y = ls_tf_before(before_dropout(in, y, facts), "Identity");
    const char *activation = activation_of(y);
    if (activation) ls_tf_put(in, facts, "activation", json_string(activation));
    if (activation || !strstr(y.node->name, "hiddenlayer_") || strstr(y.node->name, "/batchnorm_"))
        return LS_OK;
    if (ls_tf_is(y, "BiasAdd"))
        return ls_fail(err, LS_UNSUPPORTED,
                       "{file:%s}: the hidden layers have no activation, and lockstep's need one",
                       in->model->graph.path);
    return ls_fail(err, LS_UNSUPPORTED,
                   "{file:%s}: the activation ends in the op %s, at '%s', and lockstep has only "
                   "relu, exact gelu, tanh and sigmoid",
                   in->model->graph.path, y.node->op, y.node->name);
}

static ls_status read_model(ls_tf_reader *in, json_t *facts, ls_error *err)
{
    const ls_tf_tensor first = before_bias(in->model, "dnn/hiddenlayer_0/bias"),
                       last = before_bias(in->model, "dnn/logits/bias"),
                       wide = before_bias(in->model, "linear/linear_model/bias_weights");
    if (!ls_tf_is(last, "MatMul") && !*wide.node->op) return LS_OK;
    ls_tf_find_inputs(in);
    const bool has_layers = ls_tf_is(first, "MatMul");
    if (has_layers) LS_TRY(read_hidden_layer(in, ls_tf_input(last, 0), facts, err));
    if (ls_tf_is(last, "MatMul"))
        ls_tf_read_deep_columns(in, ls_tf_input(has_layers ? first : last, 0), facts);
    if (*wide.node->op) ls_tf_read_wide_columns(in, wide, facts);
    ls_tf_name_crosses(in);
    ls_tf_read_heads(in, facts);
    return LS_OK;
}

ls_status ls_tf_graph_describe(const ls_tf_model *model, json_t **out, ls_error *err)
{
    ls_tf_reader in = {.model = model,
                       .keys = json_object(),
                       .spellings = json_object(),
                       .defaults = json_object(),
                       .trains = ls_tf_update_of(model, false) || ls_tf_update_of(model, true)};
    *out = json_object();
    ls_status status = *out ? read_model(&in, *out, err) : ls_fail_memory(err);
    if (status == LS_OK && (in.failed || in.arena.failed)) status = ls_fail_memory(err);
    json_decref(in.keys);
    json_decref(in.spellings);
    json_decref(in.defaults);
    ls_buffer_release(&in.crosses);
    ls_arena_release(&in.arena);
    return status;
}
