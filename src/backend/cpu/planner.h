/* The inside of a plan, and the passes that make it.
 *
 * Fusing turns tensors into instructions. Scheduling puts instructions into groups, and groups into
 * phases, with a barrier after each phase. A group is cut into tiles: one thread runs all of the
 * group's instructions on one tile, so what they pass to each other stays in its cache. Tiles never
 * split a sum, so who runs which changes no bit.
 *
 * With several workers, a sum over the batch is *partial*: it covers this worker's blocks of
 * grains, and its phase ends with the exchange that finishes it. */
#ifndef LS_BACKEND_CPU_PLANNER_H
#define LS_BACKEND_CPU_PLANNER_H

#include <stdalign.h>
#include <stdatomic.h>

#include "backend/cpu/plan.h"
#include "backend/param_store.h"
#include "base/math/exact_sum.h"
#include "comm/collective/sparse_exchange.h"

typedef struct ls_plan ls_plan;

typedef struct ls_instruction {
    const ls_tensor *tensor; /* the op to run; NULL to copy `reads[0]` to an output */
    const ls_tensor *result; /* the last of the ops fused here; NULL for writes and outputs */
    const ls_tensor **reads; /* values and variables, but not feeds */
    size_t read_count;
    size_t rows, columns;
    size_t output;

    /* The epilogue of a matrix product. */
    const ls_tensor *bias, *gate, *gate_dropout;
    bool relu;
    const ls_tensor *next_product; /* the forward one after it, whose weights it fetches early */

    bool split;   /* a product whose columns are shared among a replica's cores */
    bool uniform; /* one number that every thread works out for itself */
    bool partial;
    bool aliased;  /* a slice that is left where it lies, so there is nothing to run */
    bool deferred; /* it waits with the writes, as the caller may yet replace a gradient */
    size_t slot;   /* of a partial sum, among its phase's tensors or the tables; or in `squares` */
    size_t phase;
    struct ls_group *group;
    struct ls_instruction *next; /* in the group */
} ls_instruction;

typedef struct ls_group {
    ls_instruction *first, *last;
    size_t phase;
    size_t rows, columns; /* a group over the batch's rows has no columns, unless it is split */
    size_t tile_rows;     /* at most */
} ls_group;

typedef struct ls_tile {
    const ls_group *group;
    ls_range rows, columns;
    size_t replica; /* whose copy of the variables it reads */
    double cost;
} ls_tile;

typedef struct ls_phase {
    ls_tile *tiles;
    size_t *starts; /* thread t begins with tiles starts[t] to starts[t + 1] */

    ls_all_reduce *reduce; /* of its dense partial sums, or NULL */
    size_t sum_count;
    size_t *tile_counts;       /* by slot */
    atomic_size_t *tiles_done; /* by slot, in this step */
    bool exchanges_tables, exchanges_squares;
} ls_phase;

/* Where a tensor's values are. */
typedef struct ls_place {
    ls_instruction *producer;
    const ls_variable_buffer *buffer; /* of a variable */
    size_t part;
    bool local; /* one tile of it, at `offset` in each thread's scratch */
    size_t offset;
    ls_view view; /* only the stride, if local */
} ls_place;

/* What one thread owns. */
typedef struct ls_workspace {
    /* Tiles taken from this thread's share, by it or by idle threads. Phases use the two in turn,
     * so that one can be reset while the other counts. */
    alignas(LS_CACHE_LINE) atomic_size_t taken[2];
    alignas(LS_CACHE_LINE) float *locals;
    float *product_scratch, *baseline_product;
    float *patches, *turned_kernel; /* for convolutions */
    float *subtrees;                /* for sums over positions */
    const void **row_pointers;
    struct ls_table_scratch *table;
    ls_step_times profile; /* of this run */
} ls_workspace;

struct ls_plan {
    ls_executable executable;
    ls_program program;
    const ls_kernels *kernels;
    ls_products products;
    ls_pool *pool;
    ls_instruction *instructions;
    size_t instruction_count;
    ls_place *places; /* by tensor */
    ls_group *groups, uniform;
    size_t group_count;
    ls_phase *phases;
    size_t phase_count, first_deferred_phase;
    ls_workspace *workspaces;
    ls_range blocks[LS_MOST_BLOCKS]; /* this worker's, in grains */
    size_t block_count;
    ls_sparse_exchange *sparse;
    ls_exact_sum *squares;  /* of this worker's rows of each sharded table's gradient; or NULL */
    ls_buffer *all_squares; /* by rank */
    size_t sums_ready;      /* of this phase's; like `failure`, the first thread's own */
    ls_error failure;
    bool failed;        /* for all to read after an exchange; it is final */
    const float *zeros; /* the row of an absent id */
    ls_arena arena;
};

/* Enough rows to repay reading the weights, and few enough for a layer's input to stay in L2. */
enum { LS_BATCH_TILE_ROWS = 128 };

/* The passes, in order. They leave a failure to allocate in the plan's arena. */
void ls_plan_fuse(ls_plan *plan);
void ls_plan_schedule(ls_plan *plan);
void ls_plan_cut_tiles(ls_plan *plan);
void ls_plan_lay_out(ls_plan *plan);

/* Whether a concat reads this operand straight from its feed or table. */
static inline bool ls_is_gathered(const ls_tensor *tensor)
{
    return tensor->op == LS_OP_INPUT ||
           (tensor->op == LS_OP_INDICATOR && tensor->operand_count == 1) ||
           (tensor->op == LS_OP_LOOKUP && tensor->operands[1]->columns == 1);
}

static inline bool ls_updates_table(const ls_instruction *instruction)
{
    return instruction->tensor && instruction->tensor->op == LS_OP_APPLY &&
           instruction->tensor->variable->kind == LS_VARIABLE_TABLE;
}

static inline bool ls_squares_table(const ls_instruction *instruction)
{
    return instruction->tensor && instruction->tensor->op == LS_OP_TABLE_SQUARES;
}

/* The SCATTER_SUM that it takes, or NULL. A worker that is alone sums that for itself. */
static inline const ls_tensor *ls_table_gradient_of(const ls_instruction *instruction)
{
    const bool takes_one = ls_updates_table(instruction) || ls_squares_table(instruction);
    return takes_one ? instruction->tensor->operands[0] : NULL;
}

static inline bool ls_sums_table(const ls_instruction *instruction)
{
    return instruction->tensor && instruction->tensor->op == LS_OP_SCATTER_SUM;
}

/* Each worker then updates only the rows that it holds. */
static inline bool ls_shards_tables(const ls_plan *plan)
{
    return plan->program.comm && plan->program.weights->store;
}

/* One thread at work on one tile. */
typedef struct ls_tile_context {
    const ls_plan *plan;
    const ls_batch *batch;
    ls_workspace *workspace;
    ls_range rows, columns;
    size_t replica;
} ls_tile_context;

/* NULL unless the variable is in a parameter store. */
static inline ls_pulled_var *ls_pulled_var_of(const ls_tile_context *ctx, const ls_tensor *variable)
{
    return ctx->batch->pulled_vars ? ctx->batch->pulled_vars->by_tensor[variable->number] : NULL;
}

/* A value that other threads computed, or a variable. */
static inline ls_view ls_whole_of(const ls_tile_context *ctx, const ls_tensor *tensor)
{
    const ls_place *place = &ctx->plan->places[tensor->number];
    if (place->buffer && ctx->replica > 0)
        return ls_variable_buffer_view(ls_variable_buffer_copy(place->buffer, ctx->replica), 0);
    if (!place->local) return place->view;
    return (ls_view){ctx->workspace->locals + place->offset, place->view.stride};
}

/* The current tile of a tensor. A single row or column is the same for every tile. */
static inline ls_view ls_tile_of(const ls_tile_context *ctx, const ls_tensor *tensor)
{
    if (ctx->plan->places[tensor->number].local) return ls_whole_of(ctx, tensor);
    return ls_view_from(ls_whole_of(ctx, tensor),
                        tensor->rows == 1 ? 0 : ctx->rows.first * ls_positions(tensor),
                        tensor->columns == 1 ? 0 : ctx->columns.first);
}

static inline ls_images ls_images_of(ls_view view, const ls_tensor *tensor)
{
    return (ls_images){view, ls_height(tensor), ls_width(tensor), tensor->columns};
}

static inline void ls_clear_panels(ls_view out, size_t rows, ls_range columns)
{
    for (size_t panel = columns.first / LS_PANEL;
         panel < ls_panel_count(columns.first + columns.count); panel++)
        memset(ls_view_at(out, 0, panel * LS_PANEL), 0, rows * sizeof(float[LS_PANEL]));
}

void ls_group_run(const ls_group *group, const ls_tile_context *ctx);

/* Any of LS_POSITION_OPS. */
void ls_run_position_op(const ls_tile_context *ctx, const ls_instruction *instruction);

/* The floats of a workspace's `patches` that an op needs. */
size_t ls_patches_size(const ls_tensor *op);

/* The tile of a dense sum over some rows, which are an aligned block of grains. */
void ls_sum_over_rows(const ls_tile_context *ctx, const ls_tensor *sum, ls_range rows, ls_block out,
                      ls_upcoming upcoming);

/* The floats of a workspace's `subtrees` that it needs. */
size_t ls_subtrees_size(const ls_plan *plan, const ls_tensor *op);

enum { LS_SUMMED_PATCHES = 512 }; /* at once; whole subtrees */

/* The ops that read a batch's feeds: inputs, and everything that takes ids. */

/* The tile's rows of a feed, as pointers in its workspace. */
const void *const *ls_feed_rows(const ls_tile_context *ctx, const ls_tensor *input);

/* Zeroes the panels in which a concat has gathered indicators, which then write only their ones. */
void ls_clear_indicators(const ls_tile_context *ctx, const ls_tensor *concat, ls_view out);

/* Writes a tensor for which ls_is_gathered holds into `out`, from `column` on. */
void ls_gather(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view out, size_t column);

/* LS_OP_LOOKUP of lists, LS_OP_LIST_SIZE and LS_OP_INDICATOR. `weights` has no data if there are
 * none. */
void ls_reduce_lists(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view weights,
                     ls_view out);

/* LS_OP_SEQUENCE and LS_OP_ID_VALUES. */
void ls_gather_sequences(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view out);
void ls_gather_id_values(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view out);

/* LS_OP_COMBINE and its gradient. The views are the current tiles. */
void ls_combine(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view weights, ls_view out);
void ls_combine_back(const ls_tile_context *ctx, const ls_tensor *tensor, ls_view weights,
                     ls_view dy, ls_view out);

/* Updates the rows of a table that a batch used: each distinct id once, by its summed gradient. */

/* Room for one thread to update any of the plan's tables, from the plan's arena. */
struct ls_table_scratch *ls_table_scratch_create(ls_plan *plan);

/* For the ids among the tile's rows. */
void ls_table_update(const ls_tile_context *ctx, const ls_tensor *apply, const ls_update *update);

/* As above, but it leaves the sums with the gathered rows, for the parameter store to apply. */
void ls_table_hand_over(const ls_tile_context *ctx, const ls_tensor *scatter,
                        const ls_gathered_rows *gathered);

/* LS_OP_TABLE_SQUARES, over all the sums that this worker has. */
ls_exact_sum ls_table_squares(const ls_tile_context *ctx, const ls_tensor *scatter);

/* With several workers, this comes first: it adds the sums of each block to the sparse exchange. */
void ls_table_share(const ls_tile_context *ctx, const ls_instruction *scatter);

/* Exchanges a CPU plan's partial sums with the other workers. */

/* The last pass. It gives the sums their places. */
ls_status ls_plan_connect(ls_plan *plan, ls_error *err);
void ls_plan_disconnect(ls_plan *plan);

/* The batch's rows in one of this worker's blocks; perhaps none. */
ls_range ls_block_rows(const ls_tile_context *ctx, size_t block);

/* Computes the tile of a dense partial sum, for each block. */
void ls_sum_blocks(const ls_tile_context *ctx, const ls_instruction *instruction);

static inline bool ls_phase_exchanges(const ls_phase *phase)
{
    return phase->reduce || phase->exchanges_tables || phase->exchanges_squares;
}

/* For the first thread: before its tiles, after each, and once all threads have done theirs. A
 * failure is left in the plan. */
void ls_exchange_begin(ls_plan *plan, const ls_phase *phase, const ls_batch *batch);
void ls_exchange_advance(ls_plan *plan, const ls_phase *phase);
void ls_exchange_finish(ls_plan *plan, const ls_phase *phase);

#endif
