/* Reads a normalizer_fn, as a chain of ops on one tensor and on constants. */
#include "base/math/functions.h"
#include "base/text/digits.h"
#include "import/tensorflow/graph.h"

typedef struct chain {
    ls_tf_reader *in;
    json_t *steps;   /* from the last to the first */
    double stand_in; /* for NaN, if the chain starts by replacing that */
    bool beyond;     /* it may reach into the input function */
} chain;

static void add(const chain *self, const char *step, json_t *operand)
{
    ls_tf_push(self->in, self->steps, json_pack("{so}", step, operand));
}

/* A number, or a list of them. People write such things as tf.math.log(10.0) for one. */
static json_t *operand_of(const chain *self, ls_tf_tensor tensor)
{
    tensor = ls_tf_values_of(tensor);
    /* A test's input function may give constants as its features. */
    if (!self->beyond && !ls_tf_in_model(tensor)) return NULL;
    if (ls_tf_is(tensor, "Log Sqrt") && ls_tf_in_model(ls_tf_values_of(ls_tf_input(tensor, 0)))) {
        const float inner = (float)ls_tf_number(ls_tf_input(tensor, 0));
        return json_real(ls_float_as_typed(ls_tf_is(tensor, "Log") ? ls_log(inner) : sqrtf(inner)));
    }
    json_t *values = ls_tf_constant(tensor), *first = json_array_get(values, 0);
    json_t *operand =
        json_is_number(first) ? json_incref(json_array_size(values) > 1 ? values : first) : NULL;
    json_decref(values);
    return operand;
}

static bool take_unary(const chain *self, ls_tf_tensor y)
{
    static const struct {
        const char *ops, *step;
        double operand; /* NaN for none */
    } known[] = {{"Log", "log", NAN},
                 {"Log1p", "log1p", NAN},
                 {"Exp", "exp", NAN},
                 {"Sqrt", "sqrt", NAN},
                 {"Abs", "abs", NAN},
                 {"Floor", "floor", NAN},
                 {"Tanh", "tanh", NAN},
                 {"Sigmoid", "sigmoid", NAN},
                 {"Neg", "multiply", -1},
                 {"Square", "power", 2},
                 {"Rsqrt", "power", -0.5},
                 {"Relu", "maximum", 0},
                 {"Reciprocal Inv", "power", -1}};
    for (size_t i = 0; i < LS_COUNT(known); i++) {
        if (!ls_tf_is(y, known[i].ops)) continue;
        if (isnan(known[i].operand))
            ls_tf_push(self->in, self->steps, json_string(known[i].step));
        else
            add(self, known[i].step, json_real(known[i].operand));
        return true;
    }
    return false;
}

/* `operand` is the op's first input, and is taken over. */
static bool take_reversed(const chain *self, ls_tf_tensor y, const char *step, json_t *operand)
{
    if (ls_tf_is(y, "Pow FloorDiv")) {
        json_decref(operand);
        return false;
    }
    const bool subtracts = ls_tf_is(y, "Sub"), divides = ls_tf_is(y, "RealDiv");
    add(self, subtracts ? "add" : divides ? "multiply" : step, operand);
    if (subtracts || divides) add(self, subtracts ? "multiply" : "power", json_real(-1));
    return true;
}

static bool take_binary(const chain *self, ls_tf_tensor y, ls_tf_tensor *x)
{
    static const char *const known[][2] = {{"Add AddV2", "add"},  {"Sub", "subtract"},
                                           {"Mul", "multiply"},   {"RealDiv FloorDiv", "divide"},
                                           {"Pow", "power"},      {"Minimum", "minimum"},
                                           {"Maximum", "maximum"}};
    size_t i = 0;
    while (i < LS_COUNT(known) && !ls_tf_is(y, known[i][0]))
        i++;
    if (i == LS_COUNT(known)) return false;
    const ls_tf_tensor left = ls_tf_input(y, 0), right = ls_tf_input(y, 1);
    *x = left;
    if (ls_tf_is(y, "Mul") && ls_tf_same(left, right)) {
        add(self, "power", json_real(2));
        return true;
    }
    json_t *operand = operand_of(self, right);
    if (operand) {
        if (ls_tf_is(y, "FloorDiv")) ls_tf_push(self->in, self->steps, json_string("floor"));
        add(self, known[i][1], operand);
        return true;
    }
    *x = right;
    operand = operand_of(self, left);
    return operand && take_reversed(self, y, known[i][1], operand);
}

/* tf.where(tf.math.is_nan(x), number, x) */
static bool take_stand_in(chain *self, ls_tf_tensor y, ls_tf_tensor *x)
{
    const ls_tf_tensor test = ls_tf_input(y, 0), number = ls_tf_input(y, 1);
    *x = ls_tf_input(y, 2);
    if (!ls_tf_is(y, "Select SelectV2") || !ls_tf_is(test, "IsNan") ||
        !ls_tf_same(ls_tf_input(test, 0), *x))
        return false;
    self->stand_in = ls_tf_is(number, "ZerosLike")
                         ? 0
                         : ls_tf_number(ls_tf_is(number, "Fill") ? ls_tf_input(number, 1) : number);
    return !isnan(self->stand_in);
}

/* Gives the tensor where the chain starts, or the op that no step stands for. */
static ls_tf_tensor follow(chain *self, ls_tf_tensor y)
{
    y = ls_tf_values_of(y);
    for (size_t step = 0; step < LS_TF_LONGEST_WALK && isnan(self->stand_in); step++) {
        ls_tf_tensor x = ls_tf_input(y, 0);
        if (!self->beyond && !ls_tf_in_model(y)) break;
        if (!take_unary(self, y) && !take_binary(self, y, &x) && !take_stand_in(self, y, &x)) break;
        y = ls_tf_values_of(x);
    }
    return y;
}

ls_tf_tensor ls_tf_read_normalizer(ls_tf_reader *in, ls_tf_tensor values, const char *key,
                                   json_t *column)
{
    /* A SavedModel is fed raw numbers, so its input function's arithmetic belongs to the column. */
    chain self = {.in = in, .steps = json_array(), .stand_in = NAN, .beyond = in->model->serves};
    ls_tf_tensor input = follow(&self, values);
    const char *fed = ls_tf_key_of(in, input);
    if (self.beyond && (!fed || (key && strcmp(fed, key) != 0))) {
        (void)json_array_clear(self.steps);
        self = (chain){.in = in, .steps = self.steps, .stand_in = NAN};
        input = follow(&self, values);
    }
    if (ls_tf_in_model(input) || !*input.node->op) {
        ls_tf_mark_unread(in, column, "normalizer",
                          ls_tf_format(in, "its normalizer_fn has the op %s, at '%s'",
                                       input.node->op, input.node->name));
    } else if (json_array_size(self.steps) > 0) {
        json_t *steps = json_array();
        for (size_t i = json_array_size(self.steps); i-- > 0;)
            ls_tf_push(in, steps, json_incref(json_array_get(self.steps, i)));
        ls_tf_put(in, column, "normalizer", steps);
    }
    if (!isnan(self.stand_in)) ls_tf_put(in, column, "default_value", json_real(self.stand_in));
    json_decref(self.steps);
    return input;
}
