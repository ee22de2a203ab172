/* Cuts groups into tiles, and deals each phase's tiles to the threads in runs of equal cost. The
 * same thread gets the same run at every step, so optimizer state stays in its cache. */
#include "backend/cpu/planner.h"

/* Enough rows to repay reading the weights, and few enough for a layer's input to stay in L2. */
enum { MOST_BLOCK_ROWS = 128 };

/* Rough costs of one value, in FMAs. Idle threads take over what these misjudge. */
enum { COST_OF_A_PASS = 4, COST_OF_AN_UPDATE = 24, COST_OF_A_TERM = 64 };

static double cost_of(const ls_plan *plan, const ls_instruction *instruction, const ls_tile *tile)
{
    const ls_tensor *tensor = instruction->tensor;
    const size_t columns =
        instruction->rows == LS_BATCH ? instruction->columns : tile->columns.count;
    const double values = (double)tile->rows.count * (double)ls_round_up(columns, LS_PANEL);
    const double batch = (double)plan->program.most_rows;
    switch (tensor ? tensor->op : LS_OP_BROADCAST) {
    case LS_OP_MATMUL:
    case LS_OP_MATMUL_BACK: return values * (double)tensor->operands[0]->columns;
    case LS_OP_OUTER_SUM: return values * batch;
    case LS_OP_SUM_ROWS: return values * batch * COST_OF_A_PASS;
    case LS_OP_APPLY:
        if (!ls_updates_table(instruction)) return values * COST_OF_AN_UPDATE;
        return values / (double)instruction->rows * batch * COST_OF_A_TERM;
    default: return values * COST_OF_A_PASS;
    }
}

/* Tiles are taken down the rows first, so that neighbours read the same columns of a gradient. */
typedef struct grid {
    size_t rows, row_tiles, column_tiles;
    bool even; /* the rows are shared evenly, and a tile has all the columns */
} grid;

static grid grid_of(const ls_plan *plan, const ls_group *group, size_t table_count)
{
    const size_t threads = ls_pool_threads(plan->pool);
    if (group->rows == LS_BATCH) {
        const size_t rows = plan->program.most_rows;
        const size_t blocks = ls_round_up(ls_ceil_div(rows, MOST_BLOCK_ROWS), threads);
        return (grid){rows, ls_min(blocks, rows), 1, true};
    }
    /* Each part of a table scans the whole batch for its ids, so tables are split only as needed.
     */
    if (ls_updates_table(group->first))
        return (grid){group->rows, ls_min(ls_ceil_div(threads, table_count), group->rows), 1, true};
    return (grid){group->rows, ls_ceil_div(group->rows, LS_FIXED_TILE_ROWS),
                  ls_ceil_div(group->columns, LS_FIXED_TILE_COLUMNS), false};
}

static ls_range cut(size_t total, size_t size, size_t index)
{
    return (ls_range){index * size, ls_min(size, total - index * size)};
}

static size_t cut_group(const ls_plan *plan, ls_group *group, grid shape, ls_tile *tiles)
{
    const size_t count = shape.row_tiles * shape.column_tiles;
    for (size_t i = 0; i < count; i++) {
        ls_tile *tile = &tiles[i];
        const size_t down = i % shape.row_tiles, across = i / shape.row_tiles;
        *tile = shape.even ? (ls_tile){group, ls_share(shape.rows, shape.row_tiles, down),
                                       (ls_range){0, group->columns}, 0}
                           : (ls_tile){group, cut(shape.rows, LS_FIXED_TILE_ROWS, down),
                                       cut(group->columns, LS_FIXED_TILE_COLUMNS, across), 0};
        group->tile_rows = ls_max(group->tile_rows, tile->rows.count);
        for (const ls_instruction *each = group->first; each; each = each->next)
            tile->cost += cost_of(plan, each, tile);
    }
    return count;
}

/* A tile goes to the thread whose share of the total cost holds its middle. */
static void deal(ls_phase *phase, size_t count, size_t threads)
{
    double total = 0, before = 0;
    for (size_t i = 0; i < count; i++)
        total += phase->tiles[i].cost;
    size_t next = 0;
    for (size_t thread = 1; thread < threads; thread++) {
        const double boundary = total * (double)thread / (double)threads;
        while (next < count && before + phase->tiles[next].cost / 2 <= boundary)
            before += phase->tiles[next++].cost;
        phase->starts[thread] = next;
    }
    phase->starts[threads] = count;
}

static void cut_phase(ls_plan *plan, size_t index, size_t table_count)
{
    const size_t threads = ls_pool_threads(plan->pool);
    const ls_group *end = plan->groups + plan->group_count;
    size_t count = 0;
    for (const ls_group *group = plan->groups; group < end; group++) {
        const grid shape = grid_of(plan, group, table_count);
        if (group->phase == index) count += shape.row_tiles * shape.column_tiles;
    }
    ls_phase *phase = &plan->phases[index];
    phase->tiles = LS_NEW(&plan->arena, ls_tile, count);
    phase->starts = LS_NEW(&plan->arena, size_t, threads + 1);
    if (plan->arena.failed) return;

    ls_tile *next = phase->tiles;
    for (ls_group *group = plan->groups; group < end; group++)
        if (group->phase == index)
            next += cut_group(plan, group, grid_of(plan, group, table_count), next);
    deal(phase, count, threads);
}

void ls_plan_cut_tiles(ls_plan *plan)
{
    size_t table_count = 0;
    for (size_t i = 0; i < plan->group_count; i++)
        table_count += ls_updates_table(plan->groups[i].first);
    plan->uniform.tile_rows = 1;
    plan->phases = LS_NEW(&plan->arena, ls_phase, plan->phase_count);
    for (size_t i = 0; i < plan->phase_count && !plan->arena.failed; i++)
        cut_phase(plan, i, ls_max(table_count, 1));
}
