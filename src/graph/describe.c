/* A float travels as its bits, since JSON has no infinity. */
#include "graph/describe.h"

#include "base/checksum.h"
#include "base/math/simd.h"
#include "base/wire.h"
#include "graph/ops.h"
#include "graph/optimizer.h"

static const size_t optimizer_numbers[] = {offsetof(ls_optimizer, learning_rate),
                                           offsetof(ls_optimizer, weight_decay),
                                           offsetof(ls_optimizer, momentum),
                                           offsetof(ls_optimizer, beta_1),
                                           offsetof(ls_optimizer, beta_2),
                                           offsetof(ls_optimizer, rho),
                                           offsetof(ls_optimizer, epsilon),
                                           offsetof(ls_optimizer, initial_accumulator),
                                           offsetof(ls_optimizer, learning_rate_power),
                                           offsetof(ls_optimizer, beta),
                                           offsetof(ls_optimizer, l2_shrinkage),
                                           offsetof(ls_optimizer, l1),
                                           offsetof(ls_optimizer, l2),
                                           offsetof(ls_optimizer, clip_norm),
                                           offsetof(ls_optimizer, schedule.alpha),
                                           offsetof(ls_optimizer, schedule.decay_rate)};

static json_t *describe_apply(const ls_tensor *apply)
{
    const ls_optimizer *optimizer = apply->optimizer;
    const ls_schedule *schedule = &optimizer->schedule;
    json_t *numbers = json_array();
    for (size_t i = 0; i < LS_COUNT(optimizer_numbers); i++) {
        double number = 0;
        memcpy(&number, (const char *)optimizer + optimizer_numbers[i], sizeof number);
        numbers = ls_json_push(numbers, json_real(number));
    }
    return json_pack("[IiiIIIbbbo]", (json_int_t)apply->variable->tensor->number, optimizer->rule,
                     schedule->decay, (json_int_t)schedule->start,
                     (json_int_t)schedule->warmup_steps, (json_int_t)schedule->decay_steps,
                     schedule->staircase, optimizer->every_row, optimizer->averages, numbers);
}

static json_t *describe_detail(const ls_tensor *tensor)
{
    const ls_variable_spec *variable = tensor->variable;
    if (tensor->op == LS_OP_VARIABLE)
        return json_pack("[siiI]", variable->name, variable->kind, variable->initializer,
                         (json_int_t)ls_vf_bits(variable->scale));
    if (tensor->op == LS_OP_ASSIGN) return json_pack("[I]", (json_int_t)variable->tensor->number);
    if (tensor->op == LS_OP_APPLY) return describe_apply(tensor);
    json_t *baseline = json_array();
    for (size_t i = 0; tensor->baseline && i < tensor->columns; i++)
        baseline = ls_json_push(baseline, json_integer(ls_vf_bits(tensor->baseline[i])));
    return baseline;
}

json_t *ls_graph_describe(const ls_graph *graph)
{
    json_t *list = json_array();
    for (size_t n = 0; list && n < ls_graph_size(graph); n++) {
        const ls_tensor *tensor = ls_graph_tensor(graph, n);
        json_t *operands = json_array();
        for (size_t i = 0; i < tensor->operand_count; i++)
            operands = ls_json_push(operands, ls_json_count(tensor->operands[i]->number));
        list =
            ls_json_push(list, json_pack("[iIIIIboo]", tensor->op, (json_int_t)tensor->rows,
                                         (json_int_t)tensor->columns, (json_int_t)tensor->index,
                                         (json_int_t)ls_vf_bits(tensor->value),
                                         tensor->op == LS_OP_APPLY && tensor->operands[0]->stored,
                                         operands, describe_detail(tensor)));
    }
    return list;
}

static ls_tensor *earlier(const ls_graph *graph, json_int_t number)
{
    return (size_t)number < ls_graph_size(graph) ? ls_graph_tensor(graph, (size_t)number) : NULL;
}

static ls_tensor *add_variable(ls_graph *graph, const ls_tensor *wanted, json_t *detail)
{
    const char *name = NULL;
    int kind = 0, initializer = 0;
    json_int_t scale = 0;
    if (json_unpack(detail, "[siiI]", &name, &kind, &initializer, &scale) != 0) return NULL;
    return ls_graph_variable(graph, name, (ls_variable_kind)kind, wanted->rows, wanted->columns,
                             (ls_initializer)initializer, ls_vf_from_bits((uint32_t)scale));
}

static ls_tensor *add_apply(ls_graph *graph, ls_tensor *gradient, ls_tensor *squared_norm,
                            json_t *detail)
{
    json_int_t variable = 0, start = 0, warmup_steps = 0, decay_steps = 0;
    int rule = 0, decay = 0, staircase = 0, every_row = 0, averages = 0;
    json_t *numbers = NULL;
    if (json_unpack(detail, "[IiiIIIbbbo]", &variable, &rule, &decay, &start, &warmup_steps,
                    &decay_steps, &staircase, &every_row, &averages, &numbers) != 0 ||
        (unsigned)rule >= LS_RULE_COUNT || (unsigned)decay > LS_EXPONENTIAL_DECAY ||
        (decay != LS_NO_DECAY && decay_steps <= 0) ||
        json_array_size(numbers) != LS_COUNT(optimizer_numbers))
        return NULL;
    ls_optimizer optimizer = {.rule = (ls_rule)rule,
                              .schedule = {.decay = (ls_decay)decay,
                                           .warmup_steps = (uint64_t)warmup_steps,
                                           .decay_steps = (uint64_t)decay_steps,
                                           .staircase = staircase,
                                           .start = (uint64_t)start},
                              .every_row = every_row,
                              .averages = averages};
    for (size_t i = 0; i < LS_COUNT(optimizer_numbers); i++) {
        const double number = json_number_value(json_array_get(numbers, i));
        memcpy((char *)&optimizer + optimizer_numbers[i], &number, sizeof number);
    }
    return ls_graph_apply(graph, &optimizer, earlier(graph, variable), gradient, squared_norm);
}

static ls_tensor *with_baseline(ls_graph *graph, ls_tensor *tensor, const json_t *detail)
{
    if (!tensor || json_array_size(detail) == 0) return tensor;
    float *baseline =
        json_array_size(detail) == tensor->columns ? ls_graph_set_baseline(graph, tensor) : NULL;
    for (size_t i = 0; baseline && i < tensor->columns; i++) {
        baseline[i] = ls_vf_from_bits((uint32_t)json_integer_value(json_array_get(detail, i)));
        if (!isfinite(baseline[i])) return NULL;
    }
    return baseline ? tensor : NULL;
}

/* Variables, their writes and baselines have details. All else follows from the table of ops. */
static ls_tensor *build(ls_graph *graph, const ls_tensor *wanted, json_t *detail)
{
    if (wanted->op == LS_OP_VARIABLE) return add_variable(graph, wanted, detail);
    if (!ls_op_writes(wanted->op))
        return with_baseline(graph, ls_graph_add_op(graph, *wanted), detail);
    ls_tensor *a = wanted->operand_count > 0 ? wanted->operands[0] : NULL,
              *b = wanted->operand_count > 1 ? wanted->operands[1] : NULL;
    if (wanted->op == LS_OP_APPLY) return add_apply(graph, a, b, detail);
    return ls_graph_assign(graph, earlier(graph, json_integer_value(json_array_get(detail, 0))), a);
}

static bool parse_tensor(ls_graph *graph, json_t *entry)
{
    int op = 0, stored = 0;
    json_int_t rows = 0, columns = 0, index = 0, value = 0;
    json_t *numbers = NULL, *detail = NULL;
    if (json_unpack(entry, "[iIIIIboo]", &op, &rows, &columns, &index, &value, &stored, &numbers,
                    &detail) != 0 ||
        (unsigned)op >= LS_OP_COUNT)
        return false;
    const size_t count = json_array_size(numbers), number = ls_graph_size(graph);
    ls_tensor **operands = LS_NEW(&graph->arena, ls_tensor *, count);
    if (!operands) return false;
    for (size_t i = 0; i < count; i++) {
        operands[i] = earlier(graph, json_integer_value(json_array_get(numbers, i)));
        if (!operands[i]) return false;
    }
    const ls_tensor wanted = {.op = (ls_op)op,
                              .rows = (size_t)rows,
                              .columns = (size_t)columns,
                              .operands = operands,
                              .operand_count = count,
                              .index = (size_t)index,
                              .value = ls_vf_from_bits((uint32_t)value)};
    ls_tensor *made = build(graph, &wanted, detail);
    if (!made || made->number != number || made->rows != wanted.rows ||
        made->columns != wanted.columns)
        return false;
    if (stored && op == LS_OP_APPLY && made->operands[0]->op == LS_OP_BROADCAST)
        made->operands[0]->stored = true;
    return true;
}

ls_status ls_graph_parse(json_t *description, ls_graph **out, ls_error *err)
{
    ls_graph *graph = *out = ls_graph_create(true);
    for (size_t n = 0; graph && n < json_array_size(description); n++)
        if (!parse_tensor(graph, json_array_get(description, n))) {
            (void)ls_graph_refuse(graph, "tensor %zu of the graph is not valid", n);
            break;
        }
    return ls_graph_check(graph, err);
}

json_t *ls_graph_digest(const ls_graph *graph)
{
    ls_writer text = {0};
    json_t *description = ls_graph_describe(graph);
    ls_write_json(&text, description);
    json_decref(description);
    json_t *digest =
        text.failed ? NULL : json_string(ls_digest_of(text.bytes.data, text.bytes.size).hex);
    ls_buffer_release(&text.bytes);
    return digest;
}
