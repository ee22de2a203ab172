#include "backend/pjrt/lower/hlo.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/math/simd.h"
#include "base/numbers.h"

void ls_hlo_print(ls_hlo *hlo, const char *format, ...)
{
    enum { LONGEST = 512 };
    hlo->failed = hlo->failed || !ls_buffer_reserve(&hlo->text, LONGEST);
    if (hlo->failed) return;
    va_list values;
    va_start(values, format);
    const int length = vsnprintf((char *)hlo->text.data + hlo->text.size, LONGEST, format, values);
    va_end(values);
    assert(length >= 0 && length < LONGEST);
    hlo->text.size += (size_t)length;
}

hlo_value ls_hlo_declare(ls_hlo *hlo, hlo_type type)
{
    return (hlo_value){.hlo = hlo, .number = hlo->count++, .type = type};
}

static void print_type(ls_hlo *hlo, hlo_type type)
{
    static const char *const kinds[] = {"f32", "bf16", "i32", "ui32", "i1"};
    ls_hlo_print(hlo, "tensor<");
    for (unsigned axis = 0; axis < type.rank; axis++)
        ls_hlo_print(hlo, "%zux", type.dims[axis]);
    ls_hlo_print(hlo, "%s>", kinds[type.kind]);
}

void ls_hlo_list(ls_hlo *hlo, hlo_listing listing, const hlo_value *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i > 0) ls_hlo_print(hlo, ", ");
        if (listing != HLO_TYPES)
            ls_hlo_print(hlo, "%%%u%s", values[i].number, listing == HLO_ARGUMENTS ? ": " : "");
        if (listing != HLO_NAMES) print_type(hlo, values[i].type);
    }
}

/* Between these two go an op's regions and attributes. */
typedef struct open_op {
    ls_hlo *hlo;
    const hlo_value *operands;
    size_t count;
    hlo_value results[2];
    size_t result_count;
} open_op;

static void print_start(const open_op *op, const char *name)
{
    ls_hlo_print(op->hlo, "  ");
    ls_hlo_list(op->hlo, HLO_NAMES, op->results, op->result_count);
    ls_hlo_print(op->hlo, " = \"stablehlo.%s\"(", name);
    ls_hlo_list(op->hlo, HLO_NAMES, op->operands, op->count);
    ls_hlo_print(op->hlo, ") ");
}

static open_op begin_in(ls_hlo *hlo, const char *name, const hlo_value *operands, size_t count,
                        hlo_type result)
{
    open_op op = {.hlo = hlo, .operands = operands, .count = count, .result_count = 1};
    op.results[0] = ls_hlo_declare(hlo, result);
    print_start(&op, name);
    return op;
}

static open_op begin(const char *name, const hlo_value *operands, size_t count, hlo_type result)
{
    return begin_in(operands->hlo, name, operands, count, result);
}

static hlo_value end(open_op op)
{
    ls_hlo_print(op.hlo, ": (");
    ls_hlo_list(op.hlo, HLO_TYPES, op.operands, op.count);
    ls_hlo_print(op.hlo, ") -> (");
    ls_hlo_list(op.hlo, HLO_TYPES, op.results, op.result_count);
    ls_hlo_print(op.hlo, ")\n");
    return op.results[0];
}

/* "NAME = array<i64: ...>" and then `after`. */
static void print_array(ls_hlo *hlo, const char *name, const size_t *values, unsigned count,
                        const char *after)
{
    ls_hlo_print(hlo, "%s = array<i64", name);
    for (unsigned i = 0; i < ls_min(count, HLO_MOST_AXES); i++)
        ls_hlo_print(hlo, "%c %zu", i == 0 ? ':' : ',', values[i]);
    ls_hlo_print(hlo, ">%s", after);
}

static void begin_region(ls_hlo *hlo, const char *opening, hlo_kind kind, hlo_value *arguments,
                         size_t count)
{
    for (size_t i = 0; i < count; i++)
        arguments[i] = ls_hlo_declare(hlo, HLO_SCALAR(kind));
    ls_hlo_print(hlo, "%s ^bb0(", opening);
    ls_hlo_list(hlo, HLO_ARGUMENTS, arguments, count);
    ls_hlo_print(hlo, "):\n");
}

static void end_region(hlo_value result, const char *closing)
{
    ls_hlo_print(result.hlo, "  stablehlo.return ");
    ls_hlo_list(result.hlo, HLO_NAMES, &result, 1);
    ls_hlo_print(result.hlo, " : ");
    print_type(result.hlo, result.type);
    ls_hlo_print(result.hlo, " %s ", closing);
}

/* The region that joins two scalars by an op or, without one, takes the second. */
static void print_joiner(ls_hlo *hlo, hlo_kind kind, const char *op)
{
    hlo_value pair[2];
    begin_region(hlo, "({", kind, pair, 2);
    end_region(op ? ls_hlo_binary(op, pair[0], pair[1]) : pair[1], "})");
}

hlo_value ls_hlo_fill(ls_hlo *hlo, hlo_type type, double value)
{
    const hlo_value result = ls_hlo_declare(hlo, HLO_SCALAR(type.kind));
    ls_hlo_print(hlo, "  %%%u = stablehlo.constant dense<", result.number);
    if (type.kind == HLO_F32) /* as bits, which are exact and can be infinite */
        ls_hlo_print(hlo, "0x%08" PRIX32 "> : ", ls_vf_bits((float)value));
    else
        ls_hlo_print(hlo, "%" PRId64 "> : ", (int64_t)value);
    print_type(hlo, result.type);
    ls_hlo_print(hlo, "\n");
    return ls_hlo_stretch(result, type);
}

hlo_value ls_hlo_iota(ls_hlo *hlo, hlo_type type, unsigned axis)
{
    const open_op op = begin_in(hlo, "iota", NULL, 0, type);
    ls_hlo_print(hlo, "{iota_dimension = %u : i64} ", axis);
    return end(op);
}

static bool same_shape(hlo_type a, hlo_type b)
{
    return a.rank == b.rank && memcmp(a.dims, b.dims, a.rank * sizeof *a.dims) == 0;
}

hlo_value ls_hlo_stretch(hlo_value x, hlo_type to)
{
    static const size_t axes[HLO_MOST_AXES] = {0, 1, 2, 3};
    if (same_shape(x.type, to)) return x;
    assert(x.type.rank == 0 || x.type.rank == to.rank);
    const open_op op = begin("broadcast_in_dim", &x, 1, hlo_with_kind(to, x.type.kind));
    print_array(x.hlo, "{broadcast_dimensions", axes, x.type.rank, "} ");
    return end(op);
}

static void stretch_together(hlo_value *values, size_t count)
{
    hlo_type widest = {.kind = HLO_F32, .rank = 0, .dims = {1, 1, 1, 1}};
    for (size_t i = 0; i < count; i++) {
        if (values[i].type.rank > 0) widest.rank = values[i].type.rank;
        for (unsigned axis = 0; axis < ls_min(values[i].type.rank, HLO_MOST_AXES); axis++)
            widest.dims[axis] = ls_max(widest.dims[axis], values[i].type.dims[axis]);
    }
    for (size_t i = 0; i < count; i++)
        values[i] = ls_hlo_stretch(values[i], widest);
}

hlo_value ls_hlo_unary(const char *op, hlo_value x)
{
    return end(begin(op, &x, 1, x.type));
}

hlo_value ls_hlo_binary(const char *op, hlo_value a, hlo_value b)
{
    hlo_value both[] = {a, b};
    stretch_together(both, 2);
    return end(begin(op, both, 2, both->type));
}

hlo_value ls_hlo_compare(hlo_value a, const char *direction, hlo_value b)
{
    hlo_value both[] = {a, b};
    stretch_together(both, 2);
    const open_op op = begin("compare", both, 2, hlo_with_kind(both->type, HLO_BOOL));
    ls_hlo_print(a.hlo, "{comparison_direction = #stablehlo<comparison_direction %s>} ", direction);
    return end(op);
}

hlo_value ls_hlo_select(hlo_value condition, hlo_value yes, hlo_value no)
{
    hlo_value all[] = {condition, yes, no};
    stretch_together(all, 3);
    return end(begin("select", all, 3, all[1].type));
}

hlo_value ls_hlo_convert(hlo_value x, hlo_kind kind)
{
    return x.type.kind == kind ? x : end(begin("convert", &x, 1, hlo_with_kind(x.type, kind)));
}

hlo_value ls_hlo_reshape(hlo_value x, hlo_type to)
{
    assert(hlo_size(x.type) == hlo_size(to));
    return same_shape(x.type, to) ? x
                                  : end(begin("reshape", &x, 1, hlo_with_kind(to, x.type.kind)));
}

hlo_value ls_hlo_slice(hlo_value x, unsigned axis, size_t first, size_t count)
{
    static const size_t strides[HLO_MOST_AXES] = {1, 1, 1, 1};
    if (count == x.type.dims[axis]) return x;
    hlo_type result = x.type, limits = x.type;
    size_t starts[HLO_MOST_AXES] = {0};
    starts[axis] = first;
    result.dims[axis] = count;
    limits.dims[axis] = first + count;
    const open_op op = begin("slice", &x, 1, result);
    print_array(x.hlo, "{start_indices", starts, result.rank, ", ");
    print_array(x.hlo, "limit_indices", limits.dims, result.rank, ", ");
    print_array(x.hlo, "strides", strides, result.rank, "} ");
    return end(op);
}

hlo_value ls_hlo_slice_at(hlo_value x, unsigned axis, hlo_value first, size_t count)
{
    const hlo_value zero = hlo_like(first, 0);
    hlo_value operands[1 + HLO_MOST_AXES] = {x, zero, zero, zero, zero};
    hlo_type result = x.type;
    operands[1 + axis] = first;
    result.dims[axis] = count;
    const open_op op = begin("dynamic_slice", operands, 1 + result.rank, result);
    print_array(x.hlo, "{slice_sizes", result.dims, result.rank, "} ");
    return end(op);
}

hlo_value ls_hlo_replace_at(hlo_value stack, hlo_value index, hlo_value matrix)
{
    hlo_type layer = stack.type;
    layer.dims[0] = 1;
    const hlo_value zero = hlo_like(index, 0);
    const hlo_value operands[] = {stack, ls_hlo_reshape(matrix, layer), index, zero, zero};
    return end(begin("dynamic_update_slice", operands, LS_COUNT(operands), stack.type));
}

hlo_value ls_hlo_concat(const hlo_value *parts, size_t count, unsigned axis)
{
    if (count == 1) return *parts;
    hlo_type result = parts->type;
    for (size_t i = 1; i < count; i++)
        result.dims[axis] += parts[i].type.dims[axis];
    const open_op op = begin("concatenate", parts, count, result);
    ls_hlo_print(op.hlo, "{dimension = %u : i64} ", axis);
    return end(op);
}

static hlo_value reduce(hlo_value x, unsigned axis, const char *joiner, double start)
{
    if (x.type.dims[axis] == 1) return x;
    hlo_type without = {.kind = x.type.kind}, with = x.type;
    for (unsigned each = 0; each < x.type.rank; each++)
        if (each != axis) without.dims[without.rank++] = x.type.dims[each];
    with.dims[axis] = 1;
    const hlo_value operands[] = {x, hlo_like(x, start)};
    const open_op op = begin("reduce", operands, 2, without);
    print_joiner(x.hlo, x.type.kind, joiner);
    print_array(x.hlo, "{dimensions", &(size_t){axis}, 1, "} ");
    return ls_hlo_reshape(end(op), with);
}

hlo_value ls_hlo_sum(hlo_value x, unsigned axis)
{
    return reduce(x, axis, "add", 0);
}

hlo_value ls_hlo_maximum(hlo_value x, unsigned axis)
{
    return reduce(x, axis, "maximum", -(double)INFINITY);
}

/* By default a TPU would round float32 to bf16, and a GPU to TF32. */
static hlo_value end_with_precision(open_op op)
{
    const char *precision = op.operands->type.kind == HLO_F32 ? "HIGHEST" : "DEFAULT";
    ls_hlo_print(op.hlo,
                 "precision_config = [#stablehlo<precision %s>, #stablehlo<precision %s>]} ",
                 precision, precision);
    return end(op);
}

hlo_value ls_hlo_product(hlo_value a, unsigned a_axis, hlo_value b, unsigned b_axis)
{
    const hlo_value both[] = {a, b};
    const open_op op = begin("dot_general", both, 2,
                             HLO_MATRIX(HLO_F32, a.type.dims[1 - a_axis], b.type.dims[1 - b_axis]));
    ls_hlo_print(a.hlo,
                 "{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [%u], "
                 "rhs_contracting_dimensions = [%u]>, ",
                 a_axis, b_axis);
    return end_with_precision(op);
}

hlo_value ls_hlo_stacked_product(hlo_value a, hlo_value b)
{
    const hlo_value both[] = {a, b};
    const open_op op = begin("dot_general", both, 2,
                             HLO_STACK(HLO_F32, a.type.dims[0], a.type.dims[1], b.type.dims[2]));
    ls_hlo_print(a.hlo, "{dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [0], "
                        "rhs_batching_dimensions = [0], lhs_contracting_dimensions = [2], "
                        "rhs_contracting_dimensions = [1]>, ");
    return end_with_precision(op);
}

hlo_value ls_hlo_swap(hlo_value images, unsigned axis)
{
    size_t order[] = {0, 1, 2, 3};
    order[axis] = axis + 1;
    order[axis + 1] = axis;
    hlo_type result = images.type;
    for (unsigned each = 0; each < HLO_MOST_AXES; each++)
        result.dims[each] = images.type.dims[order[each]];
    const open_op op = begin("transpose", &images, 1, result);
    print_array(op.hlo, "{permutation", order, HLO_MOST_AXES, "} ");
    return end(op);
}

hlo_value ls_hlo_pad(hlo_value images, hlo_padding padding, double value)
{
    hlo_type result = images.type;
    for (unsigned axis = 0; axis < 2; axis++)
        result.dims[1 + axis] += (result.dims[1 + axis] - 1) * padding.between +
                                 (size_t)(padding.before[axis] + padding.after[axis]);
    const hlo_value both[] = {images, hlo_like(images, value)};
    const open_op op = begin("pad", both, 2, result);
    ls_hlo_print(op.hlo,
                 "{edge_padding_low = array<i64: 0, %" PRId64 ", %" PRId64 ", 0>, "
                 "edge_padding_high = array<i64: 0, %" PRId64 ", %" PRId64 ", 0>, "
                 "interior_padding = array<i64: 0, %zu, %zu, 0>} ",
                 padding.before[0], padding.before[1], padding.after[0], padding.after[1],
                 padding.between, padding.between);
    return end(op);
}

static hlo_value end_with_window(open_op op, hlo_window window)
{
    print_array(op.hlo, "{window_dimensions", (size_t[]){1, window.height, window.width, 1},
                HLO_MOST_AXES, ", ");
    print_array(op.hlo, "window_strides", (size_t[]){1, window.stride, window.stride, 1},
                HLO_MOST_AXES, "} ");
    return end(op);
}

hlo_value ls_hlo_pool(hlo_value images, hlo_window window, bool largest)
{
    hlo_type result = images.type;
    result.dims[1] = (result.dims[1] - window.height) / window.stride + 1;
    result.dims[2] = (result.dims[2] - window.width) / window.stride + 1;
    const hlo_value both[] = {images, hlo_like(images, largest ? -(double)INFINITY : 0)};
    const open_op op = begin("reduce_window", both, 2, result);
    print_joiner(op.hlo, HLO_F32, largest ? "maximum" : "add");
    return end_with_window(op, window);
}

hlo_value ls_hlo_max_pool_back(hlo_value images, hlo_window window, hlo_value dy)
{
    const hlo_value all[] = {images, dy, hlo_like(dy, 0)};
    const open_op op = begin("select_and_scatter", all, 3, images.type);
    hlo_value pair[2];
    begin_region(op.hlo, "({", HLO_F32, pair, 2);
    end_region(ls_hlo_compare(pair[0], "GE", pair[1]), "},");
    begin_region(op.hlo, "{", HLO_F32, pair, 2);
    end_region(hlo_add(pair[0], pair[1]), "})");
    return end_with_window(op, window);
}

hlo_value ls_hlo_convolve(hlo_value images, hlo_value kernel, const hlo_convolution *how)
{
    if (how->reverses) {
        const open_op op = begin("reverse", &kernel, 1, kernel.type);
        print_array(op.hlo, "{dimensions", (size_t[]){0, 1}, 2, "} ");
        kernel = end(op);
    }
    const hlo_padding *padding = &how->padding;
    const hlo_value both[] = {images, kernel};
    const open_op op = begin("convolution", both, 2, how->result);
    ls_hlo_print(op.hlo,
                 "{dimension_numbers = #stablehlo.conv<%s>, padding = dense<[[%" PRId64 ", %" PRId64
                 "], [%" PRId64 ", %" PRId64 "]]> : tensor<2x2xi64>, feature_group_count = 1 : "
                 "i64, batch_group_count = 1 : i64, ",
                 how->axes, padding->before[0], padding->after[0], padding->before[1],
                 padding->after[1]);
    const char *const names[] = {"window_strides", "lhs_dilation", "rhs_dilation"};
    const size_t values[] = {how->stride, padding->between + 1, how->kernel_dilation};
    for (size_t i = 0; i < LS_COUNT(names); i++)
        print_array(op.hlo, names[i], (size_t[]){values[i], values[i]}, 2, ", ");
    return end_with_precision(op);
}

hlo_value ls_hlo_gather(hlo_value table, hlo_value ids)
{
    const size_t columns = table.type.dims[1];
    const hlo_value both[] = {table, ids};
    const open_op op =
        begin("gather", both, 2, HLO_MATRIX(table.type.kind, ids.type.dims[0], columns));
    ls_hlo_print(op.hlo,
                 "{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = "
                 "[0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, "
                 "%zu>} ",
                 columns);
    return end(op);
}

static hlo_value scatter(hlo_value table, hlo_value ids, hlo_value rows, const char *joiner)
{
    const hlo_value all[] = {table, ids, rows};
    const open_op op = begin("scatter", all, 3, table.type);
    print_joiner(op.hlo, table.type.kind, joiner);
    ls_hlo_print(op.hlo,
                 "{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], "
                 "inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], "
                 "index_vector_dim = 1>} ");
    return end(op);
}

hlo_value ls_hlo_scatter_add(hlo_value table, hlo_value ids, hlo_value rows)
{
    return scatter(table, ids, rows, "add");
}

hlo_value ls_hlo_scatter_set(hlo_value table, hlo_value ids, hlo_value rows)
{
    return scatter(table, ids, rows, NULL);
}

void ls_hlo_sort(hlo_value *keys, hlo_value *values)
{
    ls_hlo *hlo = keys->hlo;
    const hlo_value both[] = {*keys, *values};
    open_op op = {.hlo = hlo, .operands = both, .count = 2, .result_count = 2};
    *keys = op.results[0] = ls_hlo_declare(hlo, keys->type);
    *values = op.results[1] = ls_hlo_declare(hlo, values->type);
    print_start(&op, "sort");
    hlo_value pairs[4];
    begin_region(hlo, "({", keys->type.kind, pairs, 4);
    end_region(ls_hlo_compare(pairs[0], "LT", pairs[1]), "})");
    ls_hlo_print(hlo, "{dimension = 0 : i64, is_stable = false} ");
    (void)end(op);
}

hlo_value ls_hlo_running_sum(hlo_value x)
{
    const size_t count = x.type.dims[0];
    const hlo_value operands[] = {x, hlo_like(x, 0)};
    const open_op op = begin("reduce_window", operands, 2, x.type);
    print_joiner(x.hlo, x.type.kind, "add");
    ls_hlo_print(x.hlo,
                 "{window_dimensions = array<i64: %zu, 1>, padding = dense<[[%zu, 0], [0, 0]]> : "
                 "tensor<2x2xi64>} ",
                 count, count - 1);
    return end(op);
}

hlo_value ls_hlo_replicated(hlo_value x)
{
    const open_op op = begin("custom_call", &x, 1, x.type);
    ls_hlo_print(x.hlo, "{call_target_name = \"Sharding\", mhlo.sharding = \"{replicated}\"} ");
    return end(op);
}

static void print_groups(ls_hlo *hlo, hlo_groups groups)
{
    ls_hlo_print(hlo, "replica_groups = dense<[");
    for (size_t group = 0; group < groups.count; group++) {
        ls_hlo_print(hlo, "%s[", group > 0 ? ", " : "");
        for (size_t i = 0; i < groups.size; i++)
            ls_hlo_print(hlo, "%s%zu", i > 0 ? ", " : "",
                         group * groups.group_stride + i * groups.member_stride);
        ls_hlo_print(hlo, "]");
    }
    ls_hlo_print(hlo, "]> : tensor<%zux%zuxi64>} ", groups.count, groups.size);
}

hlo_value ls_hlo_all_reduce(hlo_value x, hlo_groups groups)
{
    if (groups.size == 1) return x;
    const open_op op = begin("all_reduce", &x, 1, x.type);
    print_joiner(x.hlo, x.type.kind, "add");
    ls_hlo_print(x.hlo, "{");
    print_groups(x.hlo, groups);
    return end(op);
}

hlo_value ls_hlo_all_gather(hlo_value x, unsigned axis, hlo_groups groups)
{
    if (groups.size == 1) return x;
    hlo_type result = x.type;
    result.dims[axis] *= groups.size;
    const open_op op = begin("all_gather", &x, 1, result);
    ls_hlo_print(x.hlo, "{all_gather_dim = %u : i64, ", axis);
    print_groups(x.hlo, groups);
    return end(op);
}
