/* A program as StableHLO, for one device of many that all run the same text.
 *
 * Each replica has an equal number of the batch's rows, padded with rows that no sum counts. A step
 * is cut into *stages* where the host must act: to sum with other tasks, or to let a custom loop
 * see the gradients. A step of one stage lies inside a loop, which takes several. */
#ifndef LS_BACKEND_PJRT_LOWER_LOWERED_PROGRAM_H
#define LS_BACKEND_PJRT_LOWER_LOWERED_PROGRAM_H

#include "backend/pjrt/accelerator.h"
#include "backend/pjrt/lower/hlo.h"

/* A stage's arguments and results. Those marked * have a layer for each step of the loop. */
typedef enum ls_arg_kind {
    LS_ARG_PART,    /* part `index` of a variable; as a result, it replaces the argument */
    LS_ARG_CARRIED, /* a tensor between stages; of a table's gradient, terms and then ids */
    LS_ARG_OUTPUT,  /* * the program's output `index` */

    /* The host fills these. */
    LS_ARG_FEED,          /* * a replica's rows of an input, or its places among a `table`'s rows */
    LS_ARG_GATHERED_ROWS, /* the rows of a table that were pulled for the batch */
    LS_ARG_NUMBERS,       /* * floats that follow from the step */
    LS_ARG_WORDS,         /* * ls_step_word */
    LS_ARG_STEPS          /* how many the loop takes */
} ls_arg_kind;

typedef struct ls_arg_spec {
    ls_arg_kind kind;
    const ls_tensor *tensor, *table;
    size_t index;
    hlo_value value;
} ls_arg_spec;

typedef enum ls_step_word {
    LS_WORD_STEP_LOW,
    LS_WORD_STEP_HIGH,
    LS_WORD_FIRST_ROW, /* of this replica, in the batch */
    LS_WORD_REAL_ROWS, /* of its own, before the padding */
    LS_WORD_REPLICA,
    LS_WORD_CORE,
    LS_WORD_COUNT
} ls_step_word;

/* The host works these out with the CPU's code, so every schedule is the same there and here. */
typedef enum ls_update_number {
    LS_NUMBER_RATE,
    LS_NUMBER_SHRINK,
    LS_NUMBER_PACE,
    LS_NUMBER_AVERAGE_RATE,
    LS_UPDATE_NUMBERS
} ls_update_number;

typedef struct ls_stage {
    ls_buffer text;
    ls_buffer arguments, results; /* of ls_arg_spec */
} ls_stage;

static inline size_t ls_arg_count(const ls_buffer *args)
{
    return args->size / sizeof(ls_arg_spec);
}

typedef struct ls_tensor_plan {
    bool needed;
    bool exchanged; /* the host sums it over the workers, after its stage */
    bool carried;   /* it is a result of its stage */
    size_t stage;
    size_t number; /* its first among the step's numbers */
} ls_tensor_plan;

typedef struct ls_lowered_program {
    const ls_program *program;
    ls_device_layout layout;
    const ls_tensor **inputs;
    ls_reduce_schedule reduce_schedule;
    size_t rows, steps;           /* of one replica, and of the loop at most */
    ls_tensor_plan *tensor_plans; /* by tensor */
    size_t number_count;
    ls_stage *stages;
    size_t stage_count, first_deferred_stage;
    ls_arena arena;
} ls_lowered_program;

/* The program must outlive it. Release it after a failure too. */
ls_status ls_lower_program(const ls_program *program, ls_device_layout layout,
                           ls_lowered_program *lowered, ls_error *err);
void ls_lowered_release(ls_lowered_program *lowered);

/* Whether its rows are pulled from a parameter store for each batch. */
static inline bool ls_is_pulled(const ls_lowered_program *lowered, const ls_tensor *table)
{
    return lowered->program->weights->store && ls_is_table(table);
}

/* If so, the store applies the writes, and the lowered program only gives their operands. */
static inline bool ls_hands_writes_over(const ls_lowered_program *lowered)
{
    return lowered->program->weights->store != NULL;
}

/* The rows of the table, or the most that a batch gathers of it. */
size_t ls_lowered_table_rows(const ls_lowered_program *lowered, const ls_tensor *table);

/* The most ids that a table's gradient has, once the workers have summed it. */
size_t ls_lowered_most_summed(const ls_lowered_program *lowered, const ls_tensor *scatter);

/* The table whose gradient this is. */
const ls_tensor *ls_lowered_table_of(const ls_lowered_program *lowered, const ls_tensor *scatter);

#endif
