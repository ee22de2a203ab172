/* One stage of a lowered program, while it is being written. */
#ifndef LS_BACKEND_PJRT_LOWER_LOWERING_H
#define LS_BACKEND_PJRT_LOWER_LOWERING_H

#include "backend/pjrt/lower/lowered_program.h"

/* A table's gradient, summed for each id, and the same on every device. */
typedef struct ls_table_sums {
    hlo_value sums;
    hlo_value ids;     /* distinct, or else out of range; none if `sums` has every row */
    hlo_value touched; /* in that case, a column that says which the batch used */
} ls_table_sums;

/* What is known of the rows that pad a tensor of the batch, so long as the weights are sound. */
typedef enum ls_row_padding {
    LS_PADDED_ANYHOW,
    LS_PADDED_FINITELY,
    LS_PADDED_WITH_ZEROS
} ls_row_padding;

/* Each is made when it is first wanted. */
typedef struct ls_lowered {
    hlo_value whole;
    ls_row_padding padding;
    hlo_value share;                /* this core's columns */
    hlo_value parts[LS_MOST_PARTS]; /* of a variable, as the device holds them */
    hlo_value written[LS_MOST_PARTS];

    /* A table's gradient is `whole` terms, for a column of these. */
    hlo_value ids;
    ls_table_sums summed;
} ls_lowered;

typedef struct ls_lowering {
    ls_lowered_program *lowered;
    size_t stage;
    ls_hlo *hlo;
    ls_lowered *tensors;
    hlo_value *masks;  /* by stream of dropout */
    hlo_value step;    /* within the loop; none without one */
    hlo_value is_real; /* a column, false for the padding */
    ls_arena arena;
} ls_lowering;

ls_status ls_lower_stage(ls_lowered_program *lowered, size_t stage, ls_error *err);

/* values.c: what an op may use. */
hlo_value ls_lower_argument(ls_lowering *in, ls_arg_spec arg, hlo_type type);
hlo_value ls_lower_whole(ls_lowering *in, const ls_tensor *tensor);
hlo_value ls_lower_part(ls_lowering *in, const ls_tensor *variable, size_t part);
hlo_value ls_lower_share(ls_lowering *in, const ls_tensor *tensor);
hlo_value ls_lower_ids(ls_lowering *in, const ls_tensor *ids, const ls_tensor *table);
const ls_lowered *ls_lower_terms(ls_lowering *in, const ls_tensor *scatter);
hlo_value ls_lower_number(ls_lowering *in, size_t index);
hlo_value ls_lower_word(ls_lowering *in, ls_step_word word, hlo_kind kind);
hlo_value ls_lower_is_real(ls_lowering *in);

/* A matrix, with a row for each position. */
hlo_type ls_lower_type(const ls_lowering *in, const ls_tensor *tensor);

/* Each row of a matrix, so many times in a row. */
hlo_value ls_lower_repeat(hlo_value rows, size_t times);

/* Whether each core holds a share of these columns, and the text has the collectives for that. */
static inline bool ls_shares_columns(const ls_lowering *in, size_t columns)
{
    return !in->lowered->layout.spmd && ls_splits_columns(in->lowered->layout, columns);
}

static inline bool ls_shares_variable(const ls_lowering *in, const ls_tensor *tensor)
{
    return tensor->op == LS_OP_VARIABLE && !in->lowered->layout.spmd &&
           ls_splits_variable(in->lowered->layout, tensor->variable);
}

/* To XLA, each core is a replica, unless it partitions them itself. */
static inline hlo_groups ls_across_replicas(const ls_lowering *in)
{
    const ls_device_layout *layout = &in->lowered->layout;
    const size_t cores = layout->spmd ? 1 : layout->cores;
    return (hlo_groups){
        .count = cores, .size = layout->all_replicas, .group_stride = 1, .member_stride = cores};
}

static inline hlo_groups ls_across_cores(const ls_lowering *in)
{
    const ls_device_layout *layout = &in->lowered->layout;
    return (hlo_groups){.count = layout->all_replicas,
                        .size = layout->cores,
                        .group_stride = layout->cores,
                        .member_stride = 1};
}

/* Whether each id is from 0 to below `count`. */
static inline hlo_value ls_lower_is_below(hlo_value ids, size_t count)
{
    return hlo_is(ls_hlo_convert(ids, HLO_U32), "LT", (double)count);
}

/* The ops, by kind. */
void ls_lower_op(ls_lowering *in, const ls_tensor *tensor);
hlo_value ls_lower_lookup(ls_lowering *in, const ls_tensor *op);
hlo_value ls_lower_combine(ls_lowering *in, const ls_tensor *op);
hlo_value ls_lower_list_size(ls_lowering *in, const ls_tensor *op);
hlo_value ls_lower_indicator(ls_lowering *in, const ls_tensor *op);
hlo_value ls_lower_sequence(ls_lowering *in, const ls_tensor *op);
hlo_value ls_lower_id_values(ls_lowering *in, const ls_tensor *op);
hlo_value ls_lower_position_op(ls_lowering *in, const ls_tensor *op);
hlo_value ls_lower_convolution(ls_lowering *in, const ls_tensor *op); /* or either gradient */
void ls_lower_scatter(ls_lowering *in, const ls_tensor *scatter);
ls_table_sums ls_lower_table_sums(ls_lowering *in, const ls_tensor *scatter);
void ls_lower_write(ls_lowering *in, const ls_tensor *write);

#endif
