/* A program as StableHLO, for one device of many that all run the same text.
 *
 * Each replica has an equal number of the batch's rows, padded with rows that no sum counts. A step
 * is cut into *stages* where the host must act: to sum with other tasks, or to let an own loop see
 * the gradients. A step of one stage lies inside a loop, which takes several. */
#ifndef LS_BACKEND_PJRT_LOWER_LOWERED_PROGRAM_H
#define LS_BACKEND_PJRT_LOWER_LOWERED_PROGRAM_H

#include "backend/pjrt/accelerator.h"
#include "backend/pjrt/lower/hlo.h"
#include "backend/reduce_schedule.h"

/* A stage's arguments and results. Those marked * have a layer for each step of the loop. */
typedef enum ls_port_kind {
    LS_PORT_PART,    /* part `index` of a variable; as a result, it replaces the argument */
    LS_PORT_CARRIED, /* a tensor between stages; for a table's gradient, its terms and then their
                        ids */
    LS_PORT_OUTPUT,  /* * the program's output `index` */

    /* The host fills these. */
    LS_PORT_FEED,    /* * this replica's rows of an input, or its places in the `table`'s window */
    LS_PORT_WINDOW,  /* the rows that the batch borrowed of a table */
    LS_PORT_NUMBERS, /* * floats that follow from the step */
    LS_PORT_WORDS,   /* * ls_step_word */
    LS_PORT_STEPS    /* how many the loop takes */
} ls_port_kind;

typedef struct ls_port {
    ls_port_kind kind;
    const ls_tensor *tensor, *table;
    size_t index;
    hlo_value value;
} ls_port;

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
    ls_buffer arguments, results; /* of ports */
} ls_stage;

static inline size_t ls_port_count(const ls_buffer *ports)
{
    return ports->size / sizeof(ls_port);
}

typedef struct ls_cue {
    bool needed;
    bool exchanged; /* the host turns this task's sum into the team's, after its stage */
    bool carried;   /* it is a result of its stage */
    size_t stage;
    size_t number; /* its first among the step's numbers */
} ls_cue;

typedef struct ls_script {
    const ls_program *program;
    ls_device_layout layout;
    const ls_tensor **inputs;
    ls_agenda agenda;
    size_t rows, steps; /* of one replica, and of the loop at most */
    ls_cue *cues;       /* by tensor */
    size_t number_count;
    ls_stage *stages;
    size_t stage_count, first_deferred_stage;
    ls_arena arena;
} ls_script;

/* The program must outlive it. Release it after a failure too. */
ls_status ls_script_write(const ls_program *program, ls_device_layout layout, ls_script *script,
                          ls_error *err);
void ls_script_release(ls_script *script);

/* Whether its rows come in a window, because a keeper has them. */
static inline bool ls_is_borrowed(const ls_script *script, const ls_tensor *table)
{
    return script->program->weights->keeper && ls_is_table(table);
}

/* If so, the keeper applies the writes, and the script only gives their operands. */
static inline bool ls_hands_writes_over(const ls_script *script)
{
    return script->program->weights->keeper != NULL;
}

/* The rows of the table, or of its window. */
size_t ls_script_table_rows(const ls_script *script, const ls_tensor *table);

/* The most ids that a table's gradient has, once the team has summed it. */
size_t ls_script_most_summed(const ls_script *script, const ls_tensor *scatter);

/* The table whose gradient this is. */
const ls_tensor *ls_script_table_of(const ls_script *script, const ls_tensor *scatter);

#endif
