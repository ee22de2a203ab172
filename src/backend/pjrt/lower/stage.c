/* The frame of a stage: its function, its results, and the loop around its step. */
#include "backend/pjrt/lower/lowering.h"

static void add_result(ls_lowering *in, ls_arg_spec arg)
{
    in->hlo->failed |= !ls_buffer_append(&in->lowered->stages[in->stage].results, &arg, sizeof arg);
}

/* Lists the results that the loop carries from step to step, each with its first value. */
static void list_state(ls_lowering *in)
{
    const ls_lowered_program *lowered = in->lowered;
    const ls_program *program = lowered->program;
    const bool writes = in->stage + 1 == lowered->stage_count && !ls_hands_writes_over(lowered);
    for (size_t i = 0; writes && i < ls_graph_variable_count(program->graph); i++) {
        const ls_variable_spec *variable = ls_graph_variable_at(program->graph, i);
        for (size_t part = 0; variable->writer && part < variable->part_count; part++)
            add_result(in, (ls_arg_spec){.kind = LS_ARG_PART,
                                         .tensor = variable->tensor,
                                         .index = part,
                                         .value = ls_lower_part(in, variable->tensor, part)});
    }
    const bool outputs = in->stage + 1 == lowered->first_deferred_stage;
    for (size_t i = 0; outputs && i < program->output_count; i++) {
        const hlo_type type = ls_lower_type(in, program->outputs[i]);
        const hlo_type stack = HLO_STACK(HLO_F32, lowered->steps, type.dims[0], type.dims[1]);
        add_result(in, (ls_arg_spec){.kind = LS_ARG_OUTPUT,
                                     .tensor = program->outputs[i],
                                     .index = i,
                                     .value = ls_hlo_fill(in->hlo, stack, 0)});
    }
}

/* Gives each of those results its value after the step. */
static void take_step(ls_lowering *in, ls_arg_spec *state, size_t count)
{
    const ls_lowered_program *lowered = in->lowered;
    const ls_graph *graph = lowered->program->graph;
    for (size_t n = 0; n < ls_graph_size(graph); n++)
        if (lowered->tensor_plans[n].needed && lowered->tensor_plans[n].stage == in->stage)
            ls_lower_op(in, ls_graph_tensor(graph, n));
    for (ls_arg_spec *arg = state; arg < state + count; arg++) {
        if (arg->kind == LS_ARG_PART)
            arg->value = in->tensors[arg->tensor->number].written[arg->index];
        else if (in->step.hlo)
            arg->value = ls_hlo_replace_at(arg->value, in->step, ls_lower_whole(in, arg->tensor));
        else
            arg->value = ls_hlo_reshape(ls_lower_whole(in, arg->tensor), arg->value.type);
    }
}

static void print_values(ls_hlo *hlo, const char *before, hlo_listing listing,
                         const hlo_value *values, size_t count)
{
    ls_hlo_print(hlo, "%s", before);
    ls_hlo_list(hlo, listing, values, count);
}

static void print_return(ls_hlo *hlo, const char *op, const hlo_value *values, size_t count)
{
    print_values(hlo, op, HLO_NAMES, values, count);
    print_values(hlo, " : ", HLO_TYPES, values, count);
}

static void declare_like(hlo_value *made, const hlo_value *models, size_t count)
{
    for (size_t i = 0; i < count; i++)
        made[i] = ls_hlo_declare(models[i].hlo, models[i].type);
}

/* The count of steps is an argument, so a short last loop compiles nothing. */
static void take_steps(ls_lowering *in, ls_arg_spec *state, size_t state_count)
{
    ls_hlo *hlo = in->hlo;
    const size_t count = state_count + 1; /* the step comes last */
    hlo_value *before = LS_NEW(&in->arena, hlo_value, 3 * count);
    if (!before) return;
    hlo_value *during = before + count, *after = during + count;
    for (size_t i = 0; i < state_count; i++)
        before[i] = state[i].value;
    before[state_count] = ls_hlo_fill(hlo, HLO_SCALAR(HLO_I32), 0);
    declare_like(during, before, count);
    declare_like(after, before, count);
    in->step = during[state_count];

    print_values(hlo, "  ", HLO_NAMES, after, count);
    print_values(hlo, " = \"stablehlo.while\"(", HLO_NAMES, before, count);
    print_values(hlo, ") ({ ^bb0(", HLO_ARGUMENTS, during, count);
    ls_hlo_print(hlo, "):\n");
    const hlo_value goes_on = ls_hlo_compare(
        in->step, "LT",
        ls_lower_argument(in, (ls_arg_spec){.kind = LS_ARG_STEPS}, HLO_SCALAR(HLO_I32)));
    print_return(hlo, "  stablehlo.return ", &goes_on, 1);
    print_values(hlo, "\n  }, { ^bb0(", HLO_ARGUMENTS, during, count);
    ls_hlo_print(hlo, "):\n");

    for (size_t i = 0; i < state_count; i++) {
        state[i].value = during[i];
        if (state[i].kind == LS_ARG_PART)
            in->tensors[state[i].tensor->number].parts[state[i].index] = during[i];
    }
    take_step(in, state, state_count);
    for (size_t i = 0; i < state_count; i++) {
        during[i] = state[i].value;
        state[i].value = after[i];
    }
    during[state_count] = hlo_plus(in->step, 1);
    print_return(hlo, "  stablehlo.return ", during, count);
    print_values(hlo, "\n  }) : (", HLO_TYPES, before, count);
    print_values(hlo, ") -> (", HLO_TYPES, before, count);
    ls_hlo_print(hlo, ")\n");
}

static void list_carried(ls_lowering *in)
{
    const ls_graph *graph = in->lowered->program->graph;
    for (size_t n = 0; n < ls_graph_size(graph); n++) {
        const ls_tensor *tensor = ls_graph_tensor(graph, n);
        if (!in->lowered->tensor_plans[n].carried ||
            in->lowered->tensor_plans[n].stage != in->stage)
            continue;
        add_result(in, (ls_arg_spec){.kind = LS_ARG_CARRIED,
                                     .tensor = tensor,
                                     .value = ls_lower_whole(in, tensor)});
        if (tensor->op == LS_OP_SCATTER_SUM)
            add_result(in, (ls_arg_spec){.kind = LS_ARG_CARRIED,
                                         .tensor = tensor,
                                         .index = 1,
                                         .value = in->tensors[n].ids});
    }
}

static void print_attributes(const ls_lowering *in, ls_hlo *to, const ls_arg_spec *arg,
                             bool argument)
{
    const ls_device_layout layout = in->lowered->layout;
    const ls_buffer *results = &in->lowered->stages[in->stage].results;
    const char *joint = "";
    ls_hlo_print(to, " {");
    for (size_t i = 0; argument && arg->kind == LS_ARG_PART && i < ls_arg_count(results); i++) {
        const ls_arg_spec *result = (const ls_arg_spec *)results->data + i;
        if (result->kind != LS_ARG_PART || result->tensor != arg->tensor ||
            result->index != arg->index)
            continue;
        ls_hlo_print(to, "tf.aliasing_output = %zu : i32", i); /* donates the buffer */
        joint = ", ";
    }
    const bool split =
        arg->kind == LS_ARG_PART && ls_splits_variable(layout, arg->tensor->variable);
    if (layout.spmd && split)
        ls_hlo_print(to, "%smhlo.sharding = \"{devices=[1,%zu]<=[%zu]}\"", joint, layout.cores,
                     layout.cores);
    else if (layout.spmd)
        ls_hlo_print(to, "%smhlo.sharding = \"{replicated}\"", joint);
    ls_hlo_print(to, "}");
}

static void print_args(const ls_lowering *in, ls_hlo *to, const ls_buffer *args, bool arguments)
{
    for (size_t i = 0; i < ls_arg_count(args); i++) {
        const ls_arg_spec *arg = (const ls_arg_spec *)args->data + i;
        print_values(to, i > 0 ? ",\n  " : "\n  ", arguments ? HLO_ARGUMENTS : HLO_TYPES,
                     &arg->value, 1);
        print_attributes(in, to, arg, arguments);
    }
}

/* The arguments are known only once the body has been written. */
static bool wrap_up(ls_lowering *in, ls_stage *stage)
{
    const ls_device_layout layout = in->lowered->layout;
    const size_t count = ls_arg_count(&stage->results);
    hlo_value *results = LS_NEW(&in->arena, hlo_value, count);
    if (!results) return false;
    for (size_t i = 0; i < count; i++)
        results[i] = ((const ls_arg_spec *)stage->results.data)[i].value;
    print_return(in->hlo, "  return ", results, count);
    ls_hlo_print(in->hlo, "\n}\n}\n");

    ls_hlo head = {0};
    ls_hlo_print(
        &head,
        "module @lockstep attributes {mhlo.num_replicas = %zu : i32, mhlo.num_partitions = "
        "%zu : i32} {\nfunc.func @main(",
        ls_xla_replicas(layout), ls_xla_partitions(layout));
    print_args(in, &head, &stage->arguments, true);
    ls_hlo_print(&head, "\n) -> (");
    print_args(in, &head, &stage->results, false);
    ls_hlo_print(&head, "\n) {\n");
    stage->text = head.text;
    return !head.failed && !in->hlo->failed && !in->arena.failed &&
           ls_buffer_append(&stage->text, in->hlo->text.data, in->hlo->text.size);
}

ls_status ls_lower_stage(ls_lowered_program *lowered, size_t stage, ls_error *err)
{
    const ls_graph *graph = lowered->program->graph;
    ls_stage *made = &lowered->stages[stage];
    ls_hlo hlo = {0};
    ls_lowering in = {.lowered = lowered, .stage = stage, .hlo = &hlo};
    in.tensors = LS_NEW(&in.arena, ls_lowered, ls_graph_size(graph));
    in.masks = LS_NEW(&in.arena, hlo_value, graph->dropout_count);
    bool whole = !in.arena.failed;
    if (whole) {
        list_state(&in);
        (lowered->steps > 1 ? take_steps : take_step)(&in, made->results.data,
                                                      ls_arg_count(&made->results));
        list_carried(&in);
        whole = wrap_up(&in, made);
    }
    ls_buffer_release(&hlo.text);
    ls_arena_release(&in.arena);
    return whole ? LS_OK : ls_fail_memory(err);
}
