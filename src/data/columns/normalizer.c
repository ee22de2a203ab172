#include "data/columns/normalizer.h"

#include <float.h>

#include "base/math/functions.h"

const char *const ls_normalizer_op_names[LS_NORMALIZER_OP_COUNT] = {
    [LS_NORMALIZE_LOG] = "log",           [LS_NORMALIZE_LOG1P] = "log1p",
    [LS_NORMALIZE_EXP] = "exp",           [LS_NORMALIZE_SQRT] = "sqrt",
    [LS_NORMALIZE_ABS] = "abs",           [LS_NORMALIZE_FLOOR] = "floor",
    [LS_NORMALIZE_TANH] = "tanh",         [LS_NORMALIZE_SIGMOID] = "sigmoid",
    [LS_NORMALIZE_ADD] = "add",           [LS_NORMALIZE_SUBTRACT] = "subtract",
    [LS_NORMALIZE_MULTIPLY] = "multiply", [LS_NORMALIZE_DIVIDE] = "divide",
    [LS_NORMALIZE_POWER] = "power",       [LS_NORMALIZE_MINIMUM] = "minimum",
    [LS_NORMALIZE_MAXIMUM] = "maximum"};

static ls_status parse_operands(const json_t *given, size_t width, ls_arena *arena,
                                ls_normalizer_step *step, ls_error *err)
{
    const bool listed = json_is_array(given);
    step->operand_count = listed ? json_array_size(given) : 1;
    step->operands = LS_NEW(arena, float, step->operand_count);
    LS_TRY(ls_arena_check(arena, err));
    bool valid = step->operand_count == 1 || step->operand_count == width;
    for (size_t i = 0; valid && i < step->operand_count; i++) {
        const json_t *number = listed ? json_array_get(given, i) : given;
        valid = json_is_number(number) && fabs(json_number_value(number)) <= (double)FLT_MAX;
        if (valid) step->operands[i] = (float)json_number_value(number);
    }
    if (valid) return LS_OK;
    return ls_refuse(err,
                     "in 'normalizer', write {%s: NUMBER}, or list a number for each value "
                     "of the column's 'shape'",
                     ls_normalizer_op_names[step->op]);
}

static ls_status parse_step(json_t *given, size_t width, ls_arena *arena, ls_normalizer_step *step,
                            ls_error *err)
{
    const char *name = json_object_size(given) == 1 ? json_object_iter_key(json_object_iter(given))
                                                    : json_string_value(given);
    if (!name) return ls_refuse(err, "'normalizer' must list steps, each like log1p or {add: 1}");
    size_t op = 0;
    LS_TRY(ls_column_word("step of 'normalizer'", name, ls_normalizer_op_names,
                          LS_NORMALIZER_OP_COUNT, &op, err));
    step->op = (ls_normalizer_op)op;
    if (op >= LS_NORMALIZE_ADD)
        return parse_operands(json_object_get(given, name), width, arena, step, err);
    if (json_is_string(given)) return LS_OK;
    return ls_refuse(err, "in 'normalizer', %s takes no number; write its name alone", name);
}

ls_status ls_normalizer_parse(const json_t *column, size_t width, ls_arena *arena,
                              ls_normalizer *out, ls_error *err)
{
    json_t *given = json_object_get(column, "normalizer");
    *out = (ls_normalizer){0};
    if (!given) return LS_OK;
    const bool listed = json_is_array(given);
    out->count = listed ? json_array_size(given) : 1;
    if (out->count > LS_MOST_NORMALIZER_STEPS)
        return ls_refuse(err, "'normalizer' may have up to %d steps", LS_MOST_NORMALIZER_STEPS);
    out->steps = LS_NEW(arena, ls_normalizer_step, out->count);
    LS_TRY(ls_arena_check(arena, err));
    for (size_t i = 0; i < out->count; i++)
        LS_TRY(parse_step(listed ? json_array_get(given, i) : given, width, arena, &out->steps[i],
                          err));
    return LS_OK;
}

/* ln((1 + s) / (1 - s)), for s within ±0.18. The logarithms here work in double, unlike those of
 * base/math/functions.h, since a boundary is often the rounded logarithm of a value in the data. */
static double log_of_ratio(double s)
{
    double sum = 0;
    for (int power = 21; power > 0; power -= 2)
        sum = sum * s * s + 2.0 / power;
    return sum * s;
}

static double log_of(double x)
{
    if (!(x > 0) || isinf(x)) return (double)ls_log((float)x);
    int exponent = 0;
    double mantissa = frexp(x, &exponent);
    if (mantissa < M_SQRT1_2) {
        mantissa *= 2;
        exponent--;
    }
    return exponent * M_LN2 + log_of_ratio((mantissa - 1) / (mantissa + 1));
}

static double exp_of(double x)
{
    if (!(fabs(x) < 200)) return (double)ls_exp((float)x);
    const double exponent = round(x / M_LN2), rest = x - exponent * M_LN2;
    double sum = 1;
    for (int power = 13; power > 0; power--)
        sum = 1 + sum * rest / power;
    return ldexp(sum, (int)exponent);
}

static double power_of(double x, double exponent)
{
    if (exponent == 0) return 1;
    if (x < 0 && exponent != floor(exponent)) return (double)NAN;
    const double size = exp_of(exponent * log_of(fabs(x)));
    return x < 0 && fmod(exponent, 2) != 0 ? -size : size;
}

static double apply(ls_normalizer_op op, double x, double operand)
{
    switch (op) {
    case LS_NORMALIZE_LOG: return log_of(x);
    case LS_NORMALIZE_LOG1P: return fabs(x) < 0.25 ? log_of_ratio(x / (x + 2)) : log_of(1 + x);
    case LS_NORMALIZE_EXP: return exp_of(x);
    case LS_NORMALIZE_SQRT: return sqrt(x);
    case LS_NORMALIZE_ABS: return fabs(x);
    case LS_NORMALIZE_FLOOR: return floor(x);
    case LS_NORMALIZE_TANH: return (double)ls_tanh((float)x);
    case LS_NORMALIZE_SIGMOID: return (double)ls_sigmoid((float)x);
    case LS_NORMALIZE_ADD: return x + operand;
    case LS_NORMALIZE_SUBTRACT: return x - operand;
    case LS_NORMALIZE_MULTIPLY: return x * operand;
    case LS_NORMALIZE_DIVIDE: return x / operand;
    case LS_NORMALIZE_POWER: return power_of(x, operand);
    case LS_NORMALIZE_MINIMUM: return x > operand ? operand : x;
    default: return x < operand ? operand : x;
    }
}

double ls_normalize(const ls_normalizer *normalizer, size_t index, double value)
{
    for (size_t i = 0; i < normalizer->count; i++) {
        const ls_normalizer_step *step = &normalizer->steps[i];
        const float operand =
            step->operand_count == 0 ? 0 : step->operands[step->operand_count > 1 ? index : 0];
        value = (double)(float)apply(step->op, (double)(float)value, (double)operand);
    }
    return value;
}

bool ls_normalizers_equal(const ls_normalizer *a, const ls_normalizer *b)
{
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++) {
        const ls_normalizer_step *x = &a->steps[i], *y = &b->steps[i];
        same = x->op == y->op && x->operand_count == y->operand_count;
        for (size_t n = 0; same && n < x->operand_count; n++)
            same = x->operands[n] == y->operands[n];
    }
    return same;
}
