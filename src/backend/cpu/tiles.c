/* Cuts groups into tiles, and deals each phase's tiles to the threads in runs of equal cost. The
 * same thread gets the same run at every step, so optimizer state stays in its cache. Taking
 * the light tiles last gains nothing. */
#include "backend/cpu/planner.h"
#include <math.h>

/* Rough costs of one value, in FMAs. Idle threads take over what these misjudge. */
enum { COST_OF_A_PASS = 4, COST_OF_AN_UPDATE = 24, COST_OF_A_TERM = 64 };

static double cost_of(const ls_plan *plan, const ls_instruction *instruction, const ls_tile *tile)
{
    const ls_tensor *tensor = instruction->tensor;
    const size_t columns = tile->group->columns == 0 ? instruction->columns : tile->columns.count;
    const size_t positions = instruction->result ? ls_positions(instruction->result) : 1;
    const double values =
        (double)(tile->rows.count * positions) * (double)ls_round_up(columns, LS_PANEL);
    const double batch = (double)plan->program.most_rows;
    switch (ls_activity_of(tensor)) {
    case LS_FORWARD_PRODUCTS:
    case LS_BACKWARD_PRODUCTS:
        return values *
               (double)(tensor->operands[0]->columns * ls_max(ls_window_area(tensor->window), 1));
    case LS_WEIGHT_GRADIENTS:
        return values * batch * (double)ls_positions(tensor->operands[tensor->operand_count - 1]) *
               (tensor->op == LS_OP_SUM_ROWS ? COST_OF_A_PASS : 1);
    case LS_OPTIMIZER: return values * COST_OF_AN_UPDATE;
    case LS_TABLE_UPDATES:
        if (ls_squares_table(instruction))
            return (double)ls_round_up(tensor->operands[0]->columns, LS_PANEL) * batch *
                   COST_OF_A_TERM;
        if (instruction->rows == LS_BATCH) break;
        const ls_tensor *scatter = ls_sums_table(instruction) ? tensor : tensor->operands[0];
        return values / (double)instruction->rows * batch * (double)ls_ids_per_row(scatter) *
               COST_OF_A_TERM;
    case LS_GATHERING:
    case LS_OTHER_OPS: break;
    }
    return values * COST_OF_A_PASS;
}

/* Collects a phase's tiles or, while `tiles` is NULL, only counts them. */
typedef struct cutter {
    const ls_plan *plan;
    size_t threads, table_count;
    ls_tile *tiles;
    size_t count;
    double total_cost;
    double most_cost; /* of a fixed tensor's tile, if it can be cut so small */
} cutter;

static double cost_of_tile(const ls_plan *plan, const ls_tile *tile)
{
    double cost = 0;
    for (const ls_instruction *each = tile->group->first; each; each = each->next)
        cost += cost_of(plan, each, tile);
    return cost;
}

static void add_tile(cutter *pass, ls_group *group, ls_range rows, ls_range columns, size_t replica)
{
    ls_tile tile = {.group = group, .rows = rows, .columns = columns, .replica = replica};
    tile.cost = cost_of_tile(pass->plan, &tile);
    pass->total_cost += tile.cost;
    if (pass->tiles) {
        pass->tiles[pass->count] = tile;
        group->tile_rows = ls_max(group->tile_rows, rows.count);
    }
    pass->count++;
}

static ls_range clip(size_t first, size_t count, size_t total)
{
    return (ls_range){first, ls_min(count, total - first)};
}

/* Rows with many positions fill the cache with few of them. But the products that have no positions
 * read all their weights for each tile, which should cost less than the tile's own values do. */
static size_t most_tile_rows(const ls_group *group)
{
    enum { COST_OF_A_WEIGHT = 4 };
    size_t positions = 1, values = 0, weights = 0;
    for (const ls_instruction *each = group->first; each; each = each->next) {
        const ls_tensor *op = each->tensor;
        if (!op) continue;
        positions = ls_max(positions, ls_positions(op));
        if (ls_has_positions(op))
            values += ls_positions(op) * ls_round_up(op->columns, LS_PANEL);
        else if (op->op == LS_OP_MATMUL || op->op == LS_OP_MATMUL_BACK)
            weights += op->operands[1]->rows * op->operands[1]->columns;
    }
    if (values == 0) return LS_BATCH_TILE_ROWS;
    return ls_min(LS_BATCH_TILE_ROWS, ls_max(ls_ceil_div(LS_BATCH_TILE_ROWS, positions),
                                             COST_OF_A_WEIGHT * weights / values));
}

/* Replicas that share one copy of the variables are cut as one, so that many small ones cost no
 * more than a few large ones. A split product has a tile for each core that gets a panel. */
static void cut_batch(cutter *pass, ls_group *group)
{
    const ls_program *program = &pass->plan->program;
    const size_t copies = program->serving ? 1 : program->weights->copies;
    ls_replica_coord coord = ls_program_coord(program);
    coord.replica_count = copies;
    const size_t panels = ls_panel_count(group->columns);
    const size_t cores = ls_max(ls_min(program->cores_per_replica, panels), 1);
    for (size_t replica = 0; replica < copies; replica++) {
        coord.replica = replica;
        const ls_range own = ls_coord_rows(coord, program->batch_size, program->most_rows);
        const size_t threads = ls_ceil_div(pass->threads, copies * cores);
        const size_t blocks =
            ls_min(ls_round_up(ls_ceil_div(own.count, most_tile_rows(group)), threads), own.count);
        for (size_t i = 0; i < cores * blocks; i++) {
            const ls_range rows = ls_share(own.count, blocks, i % blocks);
            const ls_range share = ls_share(panels, cores, i / blocks);
            add_tile(pass, group, (ls_range){own.first + rows.first, rows.count},
                     clip(share.first * LS_PANEL, share.count * LS_PANEL, group->columns), replica);
        }
    }
}

/* Each part of a table scans the whole batch for its ids, so it is split only as needed. */
static void cut_table(cutter *pass, ls_group *group)
{
    ls_range own = {0, group->rows};
    if (ls_updates_table(group->first) && ls_shards_tables(pass->plan))
        own = pass->plan->places[group->first->tensor->variable->tensor->number].buffer->held;
    const size_t parts = ls_min(ls_ceil_div(pass->threads, pass->table_count), own.count);
    for (size_t i = 0; i < parts; i++) {
        const ls_range share = ls_share(own.count, parts, i);
        add_tile(pass, group, (ls_range){own.first + share.first, share.count},
                 (ls_range){0, group->columns}, 0);
    }
}

static bool is_likely_sparse(const ls_tensor *x)
{
    size_t indicators = 0;
    for (size_t i = 0; x->op == LS_OP_CONCAT && i < x->operand_count; i++)
        if (x->operands[i]->op == LS_OP_INDICATOR) indicators += x->operands[i]->columns;
    return x->baseline || x->op == LS_OP_RELU || x->op == LS_OP_DROPOUT ||
           x->op == LS_OP_INDICATOR || 2 * indicators > x->columns;
}

/* xᵀ y wants whole rows to skip the zeros of x, and whole columns to skip those of y. So a tile
 * shrinks along one side first. */
static void cut_fixed(cutter *pass, ls_group *group)
{
    const ls_tensor *first = group->first->tensor;
    const bool keeps_columns =
        first && first->op == LS_OP_OUTER_SUM && !is_likely_sparse(first->operands[0]);
    size_t rows = LS_FIXED_TILE, columns = LS_FIXED_TILE;
    size_t *sooner = keeps_columns ? &columns : &rows, *later = keeps_columns ? &rows : &columns;
    while (*later > LS_PANEL &&
           cost_of_tile(pass->plan, &(ls_tile){.group = group,
                                               .rows = clip(0, rows, group->rows),
                                               .columns = clip(0, columns, group->columns)}) >
               pass->most_cost)
        *(*sooner > LS_PANEL ? sooner : later) /= 2;
    /* Down the rows first, so that neighbours read the same columns of a gradient. */
    for (size_t column = 0; column < group->columns; column += columns)
        for (size_t row = 0; row < group->rows; row += rows)
            add_tile(pass, group, clip(row, rows, group->rows),
                     clip(column, columns, group->columns), 0);
}

static void cut_group(cutter *pass, ls_group *group)
{
    if (group->rows == LS_BATCH)
        cut_batch(pass, group);
    else if (ls_updates_table(group->first) || ls_sums_table(group->first))
        cut_table(pass, group);
    else
        cut_fixed(pass, group);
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

/* Partial sums go to the threads round-robin, so that the first finish, and can be sent, early. */
static void deal_in_turn(ls_arena *arena, ls_phase *phase, size_t count, size_t threads)
{
    ls_tile *dealt = LS_NEW(arena, ls_tile, count);
    if (!dealt) return;
    size_t next = 0;
    for (size_t thread = 0; thread < threads; thread++) {
        for (size_t i = thread; i < count; i += threads)
            dealt[next++] = phase->tiles[i];
        phase->starts[thread + 1] = next;
    }
    phase->tiles = dealt;
}

static void cut_groups(cutter *pass, size_t phase)
{
    pass->count = 0;
    for (size_t i = 0; i < pass->plan->group_count; i++)
        if (pass->plan->groups[i].phase == phase) cut_group(pass, &pass->plan->groups[i]);
}

static void cut_phase(ls_plan *plan, size_t index, size_t table_count)
{
    cutter pass = {.plan = plan,
                   .threads = ls_pool_threads(plan->pool),
                   .table_count = table_count,
                   .most_cost = (double)INFINITY};
    /* Small tiles are slower, so they are only for threads that would otherwise have too few. */
    cut_groups(&pass, index);
    if (pass.threads > 1) pass.most_cost = pass.total_cost / (double)(3 * pass.threads);
    cut_groups(&pass, index);
    ls_phase *phase = &plan->phases[index];
    phase->tiles = pass.tiles = LS_NEW(&plan->arena, ls_tile, pass.count);
    phase->starts = LS_NEW(&plan->arena, size_t, pass.threads + 1);
    if (!phase->tiles || !phase->starts) return;
    cut_groups(&pass, index);
    bool exchanges = false;
    for (size_t i = 0; i < pass.count; i++)
        exchanges |= phase->tiles[i].group->first->partial;
    if (exchanges)
        deal_in_turn(&plan->arena, phase, pass.count, pass.threads);
    else
        deal(phase, pass.count, pass.threads);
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
