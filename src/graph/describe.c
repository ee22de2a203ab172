#include "graph/describe.h"

#include "base/checksum.h"
#include "base/wire.h"
#include "graph/ops.h"
#include "graph/optimizer.h"

/* As bits, since JSON has no infinity. */
static json_int_t bits_of(float value)
{
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float float_of(json_int_t bits)
{
    const uint32_t low = (uint32_t)bits;
    float value = 0;
    memcpy(&value, &low, sizeof value);
    return value;
}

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
                         bits_of(variable->scale));
    if (tensor->op == LS_OP_ASSIGN) return json_pack("[I]", (json_int_t)variable->tensor->number);
    return tensor->op == LS_OP_APPLY ? describe_apply(tensor) : json_array();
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
                                         bits_of(tensor->value),
                                         tensor->op == LS_OP_APPLY && tensor->operands[0]->stored,
                                         operands, describe_detail(tensor)));
    }
    return list;
}

static ls_tensor *earlier(const ls_graph *graph, json_int_t number)
{
    return (size_t)number < ls_graph_size(graph) ? ls_graph_tensor(graph, (size_t)number) : NULL;
}

static bool is_rows(const ls_tensor *tensor, size_t columns)
{
    return ls_holds_numbers(tensor) && tensor->rows == LS_BATCH && tensor->columns == columns;
}

static bool is_gradient_for(const ls_tensor *ids, const ls_tensor *gradient, size_t columns)
{
    if (gradient->op != LS_OP_COMBINE_GRAD)
        return ids->op == LS_OP_IDS && is_rows(gradient, columns);
    return gradient->operands[1] == ids && gradient->operands[0]->columns == columns;
}

/* Only gradients make these, so they have no builder to check them. */
static bool is_sound_gradient(const ls_graph *graph, const ls_tensor *tensor)
{
    ls_tensor *const *operands = tensor->operands;
    const size_t count = tensor->operand_count;
    const bool by_rows = tensor->rows == LS_BATCH;
    if (tensor->op == LS_OP_DROPOUT)
        return count == 1 && by_rows && is_rows(operands[0], tensor->columns) &&
               tensor->index <= graph->dropout_count && tensor->value > 0 && tensor->value < 1;
    if (tensor->op == LS_OP_MATMUL_BACK)
        return count == 2 && by_rows && ls_holds_numbers(operands[1]) &&
               operands[1]->rows == tensor->columns && is_rows(operands[0], operands[1]->columns);
    if (tensor->op == LS_OP_OUTER_SUM)
        return count == 2 && is_rows(operands[0], tensor->rows) &&
               is_rows(operands[1], tensor->columns);
    bool sound = !by_rows && count > 0 && count % 2 == 0;
    for (size_t pair = 0; sound && pair < count; pair += 2)
        sound = is_gradient_for(operands[pair], operands[pair + 1], tensor->columns);
    return sound;
}

static ls_tensor *add_variable(ls_graph *graph, const ls_tensor *wanted, json_t *detail)
{
    const char *name = NULL;
    int kind = 0, initializer = 0;
    json_int_t scale = 0;
    if (json_unpack(detail, "[siiI]", &name, &kind, &initializer, &scale) != 0) return NULL;
    return ls_graph_variable(graph, name, (ls_variable_kind)kind, wanted->rows, wanted->columns,
                             (ls_initializer)initializer, float_of(scale));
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

static ls_tensor *add_combining(ls_graph *graph, const ls_tensor *wanted)
{
    ls_tensor *const *operands = wanted->operands;
    const bool back = wanted->op == LS_OP_COMBINE_GRAD;
    if (wanted->operand_count != (back ? 4 : 3)) return NULL;
    if (back) return ls_graph_weighted_terms(graph, wanted, operands[3]);
    return ls_graph_weighted_lookup(graph, operands[0], operands[1], operands[2],
                                    (ls_combiner)wanted->index, wanted->value);
}

/* Through the builders, which check shapes. */
static ls_tensor *build(ls_graph *graph, const ls_tensor *wanted, json_t *detail)
{
    ls_tensor *a = wanted->operand_count > 0 ? wanted->operands[0] : NULL,
              *b = wanted->operand_count > 1 ? wanted->operands[1] : NULL;
    switch (wanted->op) {
    case LS_OP_INPUT: return ls_graph_input(graph, wanted->columns);
    case LS_OP_IDS: return ls_graph_ids(graph, wanted->columns);
    case LS_OP_VARIABLE: return add_variable(graph, wanted, detail);
    case LS_OP_CONSTANT: return ls_graph_constant(graph, wanted->value);
    case LS_OP_ROW_COUNT: return ls_graph_row_count(graph);
    case LS_OP_AVERAGE_RATE: return ls_graph_average_rate(graph, wanted->value);
    case LS_OP_MATMUL: return ls_graph_matmul(graph, a, b);
    case LS_OP_CONCAT: return ls_graph_concat(graph, wanted->operands, wanted->operand_count);
    case LS_OP_SLICE: return ls_graph_slice(graph, a, wanted->index, wanted->columns);
    case LS_OP_LOOKUP: return ls_graph_lookup(graph, a, b);
    case LS_OP_COMBINE:
    case LS_OP_COMBINE_GRAD: return add_combining(graph, wanted);
    case LS_OP_LIST_SIZE: return ls_graph_list_size(graph, a, wanted->index);
    case LS_OP_INDICATOR: return ls_graph_indicator(graph, a, b, wanted->columns);
    case LS_OP_SOFTMAX: return ls_graph_softmax(graph, a);
    case LS_OP_SOFTMAX_LOSS: return ls_graph_softmax_loss(graph, a, b);
    case LS_OP_SUM_COLUMNS: return ls_graph_sum_columns(graph, a);
    case LS_OP_SUM_ROWS: return ls_graph_sum_rows(graph, a);
    case LS_OP_TABLE_SQUARES: return ls_graph_table_squares(graph, a);
    case LS_OP_ASSIGN:
        return ls_graph_assign(graph, earlier(graph, json_integer_value(json_array_get(detail, 0))),
                               a);
    case LS_OP_APPLY: return add_apply(graph, a, b, detail);
    case LS_OP_DROPOUT:
    case LS_OP_MATMUL_BACK:
    case LS_OP_OUTER_SUM:
    case LS_OP_SCATTER_SUM:
        if (!is_sound_gradient(graph, wanted)) return NULL;
        graph->dropout_count +=
            wanted->op == LS_OP_DROPOUT && wanted->index == graph->dropout_count;
        return ls_graph_add_tensor(graph, *wanted);
    default: break;
    }
    if (wanted->op == LS_OP_BROADCAST && a &&
        (a->rows != wanted->rows || a->columns != wanted->columns))
        return ls_graph_broadcast(graph, a, wanted->rows, wanted->columns);
    return wanted->op < LS_OP_ADD ? ls_graph_unary(graph, wanted->op, a)
                                  : ls_graph_binary(graph, wanted->op, a, b);
}

static bool parse_tensor(ls_graph *graph, json_t *entry)
{
    int op = 0, stored = 0;
    json_int_t rows = 0, columns = 0, index = 0, value = 0;
    json_t *numbers = NULL, *detail = NULL;
    if (json_unpack(entry, "[iIIIIboo]", &op, &rows, &columns, &index, &value, &stored, &numbers,
                    &detail) != 0 ||
        (unsigned)op > LS_OP_APPLY)
        return false;
    const size_t count = json_array_size(numbers), number = ls_graph_size(graph);
    ls_tensor **operands = LS_NEW(&graph->arena, ls_tensor *, count);
    bool whole = operands != NULL;
    for (size_t i = 0; whole && i < count; i++)
        whole =
            (operands[i] = earlier(graph, json_integer_value(json_array_get(numbers, i)))) != NULL;
    const ls_tensor wanted = {.op = (ls_op)op,
                              .rows = (size_t)rows,
                              .columns = (size_t)columns,
                              .operands = operands,
                              .operand_count = count,
                              .index = (size_t)index,
                              .value = float_of(value)};
    ls_tensor *made = whole ? build(graph, &wanted, detail) : NULL;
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
