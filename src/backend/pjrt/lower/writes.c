/* The optimizers, by the formulas of backend/reference/optimizers.c. Tiny states are not flushed,
 * as no device here is slow on denormals. */
#include "backend/pjrt/lower/lowering.h"

/* Sums a table's terms for each id. Every replica adds its own into slots that all agree on, and an
 * all-reduce follows, so their copies get the same bits even where a scatter has no fixed order. */

static hlo_value add_up(hlo_value terms, hlo_value slots, size_t slot_count, hlo_groups replicas)
{
    const hlo_value zeros =
        ls_hlo_fill(terms.hlo, HLO_MATRIX(HLO_F32, slot_count, terms.type.dims[1]), 0);
    return ls_hlo_all_reduce(ls_hlo_scatter_add(zeros, slots, terms), replicas);
}

/* A slot for each row of the table. One more column counts the row's terms. */
static ls_table_sums sum_by_row(const ls_lowered *terms, size_t rows, hlo_groups replicas)
{
    const size_t columns = terms->whole.type.dims[1];
    const hlo_value counted[] = {
        terms->whole, ls_hlo_fill(terms->ids.hlo, hlo_with_kind(terms->ids.type, HLO_F32), 1)};
    const hlo_value sums = add_up(ls_hlo_concat(counted, 2, 1), terms->ids, rows, replicas);
    const hlo_value touched = hlo_is(ls_hlo_slice(sums, 1, columns, 1), "GT", 0);
    return (ls_table_sums){.sums = ls_hlo_slice(sums, 1, 0, columns), .touched = touched};
}

/* A slot for each distinct id, by its rank among them, so the cost is the batch's. */
static ls_table_sums sum_by_rank(ls_lowering *in, const ls_lowered *terms, hlo_groups replicas)
{
    hlo_value sorted = ls_hlo_all_gather(terms->ids, 0, replicas);
    const size_t own = terms->ids.type.dims[0], count = sorted.type.dims[0];
    hlo_value origins = ls_hlo_iota(in->hlo, sorted.type, 0);
    ls_hlo_sort(&sorted, &origins);

    /* Absent ids sort first, and equal the -1 before them all. So they get the rank -1. */
    const hlo_value shifted[] = {ls_hlo_fill(in->hlo, HLO_MATRIX(HLO_I32, 1, 1), -1), sorted};
    const hlo_value previous = ls_hlo_slice(ls_hlo_concat(shifted, 2, 0), 0, 0, count);
    const hlo_value is_first = ls_hlo_convert(ls_hlo_compare(sorted, "NE", previous), HLO_I32);
    const hlo_value ranks = hlo_plus(ls_hlo_running_sum(is_first), -1);

    const hlo_value none = ls_hlo_fill(in->hlo, sorted.type, -1);
    hlo_value slots = ls_hlo_scatter_set(none, origins, ranks);
    if (count > own)
        slots = ls_hlo_slice_at(
            slots, 0, hlo_times(ls_lower_word(in, LS_WORD_REPLICA, HLO_I32), (double)own), own);
    const hlo_value ids = ls_hlo_scatter_set(none, ranks, sorted);
    return (ls_table_sums){.sums = add_up(terms->whole, slots, count, replicas), .ids = ids};
}

static bool moves_idle_rows(const ls_tensor *table)
{
    const ls_tensor *write = ls_is_table(table) ? table->variable->writer : NULL;
    ls_update idle;
    return write && ls_update_for_idle_rows(write->optimizer, &(ls_update){0}, &idle);
}

ls_table_sums ls_lower_table_sums(ls_lowering *in, const ls_tensor *scatter)
{
    enum { ROWS_THAT_A_SORTED_TERM_COSTS = 4 };
    ls_table_sums *known = &in->tensors[scatter->number].summed;
    if (known->sums.hlo) return *known;
    const ls_lowered *terms = ls_lower_terms(in, scatter);
    const ls_tensor *table = ls_lowered_table_of(in->lowered, scatter);
    const bool summed = in->lowered->tensor_plans[scatter->number].exchanged;
    const hlo_groups replicas =
        summed ? (hlo_groups){.count = 1, .size = 1} : ls_across_replicas(in);
    const size_t rows = ls_lowered_table_rows(in->lowered, table);
    if (moves_idle_rows(table) ||
        rows <= ROWS_THAT_A_SORTED_TERM_COSTS * replicas.size * terms->ids.type.dims[0])
        return *known = sum_by_row(terms, rows, replicas);
    return *known = summed ? (ls_table_sums){.sums = terms->whole, .ids = terms->ids}
                           : sum_by_rank(in, terms, replicas);
}

/* Of `fixed`, only what is the same at every step. */
typedef struct update {
    ls_update fixed;
    hlo_value rate, pace;
    hlo_value shrink, scale; /* none without a weight decay, or without clipping */
} update;

typedef struct parts {
    hlo_value of[LS_MOST_PARTS];
} parts;

static hlo_value times(hlo_value x, float factor)
{
    return hlo_times(x, (double)factor);
}

static hlo_value decay(hlo_value *state, float keep, hlo_value addition)
{
    return *state = hlo_add(times(*state, keep), addition);
}

static hlo_value follow_squares(const update *by, hlo_value *state, hlo_value gradient)
{
    return decay(state, by->fixed.keep[1],
                 hlo_multiply(times(gradient, by->fixed.take[1]), gradient));
}

static hlo_value follow_mean(const update *by, hlo_value *state, hlo_value gradient)
{
    return decay(state, by->fixed.keep[0], times(gradient, by->fixed.take[0]));
}

static hlo_value scaled_step(const update *by, hlo_value gradient, hlo_value squares)
{
    const hlo_value root = hlo_plus(hlo_sqrt(squares), (double)by->fixed.epsilon);
    return hlo_divide(hlo_multiply(by->rate, gradient), root);
}

/* These give what to take from the weight. */
static hlo_value momentum(const update *by, hlo_value gradient, hlo_value *state)
{
    const hlo_value push = ls_hlo_unary("negate", hlo_multiply(by->rate, gradient));
    hlo_value velocity = decay(state, by->fixed.momentum, push);
    if (by->fixed.rule == LS_NESTEROV)
        velocity = hlo_add(times(velocity, by->fixed.momentum), push);
    return ls_hlo_unary("negate", velocity);
}

static hlo_value adam(const update *by, hlo_value gradient, hlo_value *state)
{
    const hlo_value mean = follow_mean(by, &state[0], gradient);
    hlo_value squares = follow_squares(by, &state[1], gradient);
    if (by->fixed.rule == LS_AMSGRAD)
        squares = state[2] = ls_hlo_binary("maximum", state[2], squares);
    return scaled_step(by, mean, squares);
}

static hlo_value rmsprop(const update *by, hlo_value gradient, hlo_value *state)
{
    const ls_rule rule = by->fixed.rule;
    const bool centered = rule == LS_CENTERED_RMSPROP || rule == LS_CENTERED_RMSPROP_MOMENTUM;
    hlo_value spread = follow_squares(by, &state[0], gradient);
    if (centered) {
        const hlo_value mean = follow_mean(by, &state[1], gradient);
        spread = hlo_subtract(spread, hlo_multiply(mean, mean));
        spread = hlo_clear(hlo_is(spread, "LT", 0), spread);
    }
    if (rule == LS_RMSPROP || rule == LS_CENTERED_RMSPROP) return scaled_step(by, gradient, spread);
    const hlo_value root = hlo_sqrt(hlo_plus(spread, (double)by->fixed.epsilon));
    return decay(&state[centered ? 2 : 1], by->fixed.momentum,
                 hlo_divide(hlo_multiply(by->rate, gradient), root));
}

static hlo_value raised(hlo_value x, float power)
{
    return power == 0.5F ? hlo_sqrt(x) : ls_hlo_binary("power", x, hlo_like(x, (double)power));
}

/* This one gives the weight itself. */
static hlo_value ftrl(const update *by, hlo_value gradient, hlo_value weight, hlo_value *state)
{
    const ls_update *fixed = &by->fixed;
    const hlo_value before = raised(state[0], fixed->ftrl.power);
    state[0] = hlo_add(hlo_multiply(gradient, gradient), state[0]);
    const hlo_value root = raised(state[0], fixed->ftrl.power);
    const hlo_value slope = hlo_add(times(weight, fixed->ftrl.twice_shrinkage), gradient);
    const hlo_value pull = hlo_multiply(hlo_divide(hlo_subtract(root, before), by->rate), weight);
    const hlo_value linear = state[1] =
        hlo_add(state[1], hlo_subtract(hlo_multiply(by->pace, slope), pull));
    const hlo_value curvature =
        hlo_plus(hlo_divide(hlo_plus(root, (double)fixed->ftrl.beta), by->rate),
                 (double)fixed->ftrl.twice_l2);
    hlo_value best = hlo_divide(
        hlo_subtract(times(ls_hlo_unary("sign", linear), fixed->ftrl.l1), linear), curvature);
    best = hlo_clear(hlo_is(curvature, "EQ", 0), best);
    return hlo_clear(hlo_is(ls_hlo_unary("abs", linear), "LE", (double)fixed->ftrl.l1), best);
}

static hlo_value adjusted(const update *by, hlo_value gradient, hlo_value weight)
{
    if (by->scale.hlo) gradient = hlo_multiply(gradient, by->scale);
    if (by->fixed.l1 != 0)
        gradient = hlo_add(gradient, times(ls_hlo_unary("sign", weight), by->fixed.l1));
    return by->fixed.twice_l2 != 0 ? hlo_add(gradient, times(weight, by->fixed.twice_l2))
                                   : gradient;
}

static parts apply_rule(const update *by, hlo_value gradient, parts all)
{
    hlo_value weight = all.of[0], *state = all.of + 1, step;
    if (by->shrink.hlo) weight = hlo_add(hlo_multiply(by->shrink, weight), weight);
    switch (by->fixed.rule) {
    case LS_SGD: step = hlo_multiply(by->rate, gradient); break;
    case LS_MOMENTUM:
    case LS_NESTEROV: step = momentum(by, gradient, state); break;
    case LS_ADAGRAD:
        *state = hlo_add(hlo_multiply(gradient, gradient), *state);
        step = scaled_step(by, gradient, *state);
        break;
    case LS_ADAM:
    case LS_AMSGRAD: step = adam(by, gradient, state); break;
    case LS_RMSPROP:
    case LS_RMSPROP_MOMENTUM:
    case LS_CENTERED_RMSPROP:
    case LS_CENTERED_RMSPROP_MOMENTUM: step = rmsprop(by, gradient, state); break;
    case LS_FTRL: all.of[0] = ftrl(by, gradient, weight, state); return all;
    }
    all.of[0] = hlo_subtract(weight, step);
    return all;
}

static parts apply(const update *by, hlo_value gradient, parts all)
{
    return apply_rule(by, adjusted(by, gradient, all.of[0]), all);
}

static parts apply_to_table(ls_lowering *in, const ls_tensor *write, const update *by, parts all)
{
    const ls_table_sums gradient = ls_lower_table_sums(in, write->operands[0]);
    const size_t count = 1 + ls_rule_state_count(by->fixed.rule);
    parts used = all;
    for (size_t part = 0; gradient.ids.hlo && part < count; part++)
        used.of[part] = ls_hlo_gather(all.of[part], gradient.ids);
    used = apply(by, gradient.sums, used);
    update idle = *by;
    if (ls_update_for_idle_rows(write->optimizer, &by->fixed, &idle.fixed))
        all = apply_rule(&idle, hlo_like(gradient.sums, 0), all);
    for (size_t part = 0; part < count; part++)
        all.of[part] = gradient.ids.hlo
                           ? ls_hlo_scatter_set(all.of[part], gradient.ids, used.of[part])
                           : ls_hlo_select(gradient.touched, used.of[part], all.of[part]);
    return all;
}

static hlo_value number_of(ls_lowering *in, const ls_tensor *write, ls_update_number which)
{
    return ls_lower_number(in, in->lowered->tensor_plans[write->number].number + which);
}

static update update_of(ls_lowering *in, const ls_tensor *write)
{
    const ls_optimizer *optimizer = write->optimizer;
    update by = {.fixed = ls_update_at(optimizer, 0, NULL, 0),
                 .rate = number_of(in, write, LS_NUMBER_RATE)};
    if (optimizer->rule == LS_FTRL) by.pace = number_of(in, write, LS_NUMBER_PACE);
    if (optimizer->weight_decay != 0) by.shrink = number_of(in, write, LS_NUMBER_SHRINK);
    if (write->operand_count == 1 || optimizer->clip_norm == 0) return by;
    const hlo_value norm = hlo_sqrt(ls_lower_whole(in, write->operands[1]));
    const hlo_value ratio = hlo_divide(hlo_like(norm, optimizer->clip_norm), norm);
    const hlo_value within = hlo_is(norm, "LE", optimizer->clip_norm);
    by.scale = ls_hlo_select(within, hlo_like(norm, 1), ratio);
    return by;
}

static hlo_value source_of(ls_lowering *in, const ls_tensor *write)
{
    const bool shared = ls_shares_variable(in, write->variable->tensor);
    return (shared ? ls_lower_share : ls_lower_whole)(in, write->operands[0]);
}

void ls_lower_write(ls_lowering *in, const ls_tensor *write)
{
    const ls_variable_spec *variable = write->variable;
    parts all = {0};
    for (size_t part = 0; part < variable->part_count; part++)
        all.of[part] = ls_lower_part(in, variable->tensor, part);
    if (write->op == LS_OP_ASSIGN) {
        all.of[0] = source_of(in, write);
    } else {
        const update by = update_of(in, write);
        all = variable->kind == LS_VARIABLE_TABLE ? apply_to_table(in, write, &by, all)
                                                  : apply(&by, source_of(in, write), all);
    }
    if (variable->serving_part != 0) {
        hlo_value *average = &all.of[variable->serving_part];
        const hlo_value gap = hlo_subtract(all.of[0], *average);
        *average =
            hlo_add(hlo_multiply(number_of(in, write, LS_NUMBER_AVERAGE_RATE), gap), *average);
    }
    memcpy(in->tensors[variable->tensor->number].written, all.of, sizeof all.of);
}
