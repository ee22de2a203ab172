#include "backend/cpu/planner.h"
#include "backend/cpu/row_update.h"

static ls_view chunk_view(size_t columns, ls_arena *arena)
{
    const size_t stride = ls_panel_stride(LS_CHUNK_ROWS);
    return (ls_view){LS_NEW(arena, float, ls_panel_count(columns) * stride), stride};
}

ls_row_room ls_row_room_create(size_t columns, ls_arena *arena)
{
    ls_row_room room = {chunk_view(columns, arena)};
    for (size_t part = 0; part < LS_MOST_PARTS; part++)
        room.parts[part] = chunk_view(columns, arena);
    return room;
}

static ls_block block_of(const ls_row_chunk *rows, ls_view view)
{
    return (ls_block){.view = view, .rows = rows->count, .columns = rows->table->variable->columns};
}

static void load_part(const ls_row_chunk *rows, size_t part)
{
    const void *from[LS_CHUNK_ROWS];
    for (size_t i = 0; i < rows->count; i++)
        from[i] = ls_variable_buffer_row(rows->table, part, (size_t)rows->ids[i]);
    rows->kernels->gather(block_of(rows, rows->room->parts[part]), 0, from);
}

static void store_part(const ls_row_chunk *rows, size_t part)
{
    float *to[LS_CHUNK_ROWS];
    for (size_t copy = 0; copy <= (part == 0 ? rows->table->mirror_count : 0); copy++) {
        for (size_t i = 0; i < rows->count; i++)
            to[i] = ls_variable_buffer_row(ls_variable_buffer_copy(rows->table, copy), part,
                                           (size_t)rows->ids[i]);
        rows->kernels->scatter(block_of(rows, rows->room->parts[part]), to);
    }
}

void ls_rows_prefetch(const ls_row_chunk *rows, const ls_update *update)
{
    const size_t bytes =
        (1 + ls_rule_state_count(update->rule)) * rows->table->variable->columns * sizeof(float);
    for (size_t i = 0; i < rows->count; i++)
        for (size_t at = 0; at < bytes; at += LS_CACHE_LINE)
            __builtin_prefetch(
                (char *)ls_variable_buffer_row(rows->table, 0, (size_t)rows->ids[i]) + at, 1);
}

ls_block ls_rows_gradient(const ls_row_chunk *rows)
{
    return block_of(rows, rows->room->gradient);
}

void ls_rows_update(const ls_row_chunk *rows, const ls_update *update)
{
    const size_t parts = 1 + ls_rule_state_count(update->rule);
    for (size_t part = 0; part < parts; part++)
        load_part(rows, part);
    rows->kernels->update(update, block_of(rows, rows->room->gradient), rows->room->parts,
                          (ls_view){0});
    for (size_t part = 0; part < parts; part++)
        store_part(rows, part);
}

void ls_rows_average(const ls_kernels *kernels, const ls_variable_buffer *table, ls_range rows,
                     const ls_update *update)
{
    const ls_variable_spec *variable = table->variable;
    if (variable->serving_part == 0) return;
    const ls_table_part average = {
        .data = ls_variable_buffer_row(table, variable->serving_part, rows.first),
        .count = rows.count,
        .columns = variable->columns,
        .stride = variable->part_count * variable->columns};
    kernels->average_rows(update->average_rate, average,
                          ls_variable_buffer_row(table, 0, rows.first));
}

/* One lookup's share of a table's gradient, with all that is the same for every row. */
typedef struct source {
    ls_id_rows ids;
    size_t length;
    size_t sequence_length; /* 0, unless only the places of a sequence have terms */
    const float *gradient;
    size_t term_stride;     /* floats from one id's term to the next; 0 if they share one */
    const ls_tensor *terms; /* a COMBINE_GRAD, whose weights may leave ids out; or NULL */
} source;

typedef struct ls_table_scratch {
    source *sources;
    ls_term *terms;
    ls_id_set distinct;    /* each with the first term of its chain */
    int32_t *ids, *firsts; /* the same, as lists */
    ls_row_room panels;
    size_t stride; /* between the panels of a term */
} scratch;

/* A peer may send sums for every row of its grains, even past the last that there can be. */
static size_t most_terms(const ls_plan *plan, const ls_tensor *scatter)
{
    const ls_program *program = &plan->program;
    const size_t rows = program->comm
                            ? ls_round_up(program->batch_size, ls_grain_rows(program->batch_size))
                            : program->most_rows;
    return ls_ids_per_row(scatter) * rows;
}

scratch *ls_table_scratch_create(ls_plan *plan)
{
    size_t terms = 0, columns = 0, sources = 0;
    for (size_t i = 0; i < plan->instruction_count; i++) {
        const ls_tensor *scatter = ls_table_gradient_of(&plan->instructions[i]);
        if (!scatter) continue;
        terms = ls_max(terms, most_terms(plan, scatter));
        columns = ls_max(columns, scatter->columns);
        sources = ls_max(sources, scatter->operand_count / 2);
    }
    if (terms == 0) return NULL;
    if (terms > INT32_MAX / 8) terms = SIZE_MAX / 8; /* chains are 32-bit: fail to allocate */
    ls_arena *arena = &plan->arena;
    scratch *room = ls_arena_alloc(arena, 1, ls_round_up(sizeof *room, LS_CACHE_LINE));
    if (!room) return NULL;
    room->sources = LS_NEW(arena, source, sources);
    room->terms = LS_NEW(arena, ls_term, terms);
    room->distinct = ls_id_set_create(terms, arena);
    room->ids = LS_NEW(arena, int32_t, terms);
    room->firsts = LS_NEW(arena, int32_t, terms);
    room->panels = ls_row_room_create(columns, arena);
    return room;
}

/* Chains `count` terms by their ids, which are then replaced by the distinct ones. A chain grows at
 * its front, so the terms must run from the last row to the first. Gathering them beforehand lets
 * the cache's misses overlap. */
static void link_chains(scratch *room, size_t count, size_t most_ids, size_t stride)
{
    ls_id_set distinct = room->distinct;
    ls_id_set_clear(&distinct, ls_min(count, most_ids));
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(room->terms[i].values, 0, 2); /* often another core's */
        ls_id_slot *slot = ls_id_set_add(&distinct, room->ids[i]);
        room->terms[i].next = slot->value;
        slot->value = (int32_t)i;
    }
    room->distinct = distinct;
    room->stride = stride;
    for (size_t i = 0; i < distinct.count; i++) {
        room->ids[i] = ls_id_set_at(&distinct, i)->id;
        room->firsts[i] = ls_id_set_at(&distinct, i)->value;
    }
}

/* Whether a combiner left out the id at this place of a list, for its weight. */
static bool is_weightless(const ls_plan *plan, const ls_tensor *terms, size_t row, size_t place)
{
    const ls_view weights = plan->places[terms->operands[2]->number].view;
    return !ls_combines_weight(terms, *ls_view_at(weights, row, place));
}

static source source_of(const ls_tile_context *ctx, const ls_gathered_rows *gathered,
                        const ls_tensor *lists, const ls_tensor *terms)
{
    const ls_view gradient = ctx->plan->places[terms->number].view;
    return (source){.ids = ls_gathered_rows_ids(gathered, ctx->batch, lists),
                    .length = lists->columns,
                    .sequence_length =
                        terms->op == LS_OP_SEQUENCE_GRAD ? ls_term_count(lists, terms) : 0,
                    .gradient = gradient.data,
                    .term_stride = ls_term_spacing(terms) / LS_PANEL * gradient.stride,
                    .terms = terms->op == LS_OP_COMBINE_GRAD ? terms : NULL};
}

/* Chains the terms of each of the `own` ids, or places among gathered rows, in the order of their
 * rows. */
static void chain_terms(const ls_tile_context *ctx, const ls_tensor *scatter,
                        const ls_gathered_rows *gathered, ls_range own, ls_range rows)
{
    const ls_plan *plan = ctx->plan;
    scratch *room = ctx->workspace->table;
    const unsigned grain_bits = ls_ceil_log2(ls_grain_rows(plan->program.batch_size));
    source *end = room->sources;
    for (size_t pair = scatter->operand_count; pair > 0; pair -= 2)
        *end++ = source_of(ctx, gathered, scatter->operands[pair - 2], scatter->operands[pair - 1]);

    size_t count = 0;
    for (size_t row = rows.first + rows.count; row-- > rows.first;) {
        for (const source *from = room->sources; from < end; from++) {
            const int32_t *ids = ls_ids_at(&from->ids, row);
            ls_range places = {0, from->length};
            if (from->sequence_length > 0)
                places =
                    ls_sequence_places(ids, from->length, scatter->rows, from->sequence_length);
            ids += places.first;
            for (size_t i = places.count; i-- > 0;) {
                if ((size_t)ids[i] - own.first >= own.count) continue;
                if (from->terms && is_weightless(plan, from->terms, row, i)) continue;
                room->terms[count] =
                    (ls_term){.values = from->gradient + row * LS_PANEL + i * from->term_stride,
                              .grain = (uint32_t)(row >> grain_bits)};
                room->ids[count++] = ids[i];
            }
        }
    }
    link_chains(room, count, own.count, ls_panel_stride(plan->program.most_rows));
}

/* A block's sum stands in the tree where the block's first grain would. */
static void chain_exchanged(const ls_tile_context *ctx, const ls_tensor *scatter, ls_range own)
{
    scratch *room = ctx->workspace->table;
    const ls_sparse_exchange *exchange = ctx->plan->sparse;
    const size_t table = ctx->plan->places[scatter->number].producer->slot;
    size_t count = 0;
    for (size_t block = ls_sparse_block_count(exchange); block-- > 0;) {
        const uint32_t grain = (uint32_t)ls_sparse_block_grain(exchange, block);
        for (ls_sparse_piece *piece = ls_sparse_first(exchange, table, block); piece;
             piece = ls_sparse_next(piece)) {
            for (size_t i = 0; i < piece->count; i++) {
                if ((size_t)piece->ids[i] - own.first >= own.count) continue;
                room->terms[count] = (ls_term){
                    .values = ls_sparse_sums(piece) + i * scatter->columns, .grain = grain};
                room->ids[count++] = piece->ids[i];
            }
        }
    }
    link_chains(room, count, own.count, LS_PANEL);
}

static void chain_batch(const ls_tile_context *ctx, const ls_tensor *scatter, ls_range own)
{
    if (ctx->plan->sparse)
        chain_exchanged(ctx, scatter, own);
    else
        chain_terms(ctx, scatter, NULL, own, (ls_range){0, ctx->batch->row_count});
}

/* The gradients of some of the chained ids, from the `first` on. */
static ls_block sum_chunk(const ls_tile_context *ctx, size_t first, size_t columns)
{
    const scratch *room = ctx->workspace->table;
    const ls_block sums = {.view = room->panels.gradient,
                           .rows = ls_min(LS_CHUNK_ROWS, room->distinct.count - first),
                           .columns = columns};
    ctx->plan->kernels->sum_terms(sums, room->terms, room->firsts + first, room->stride);
    return sums;
}

void ls_table_share(const ls_tile_context *ctx, const ls_instruction *scatter)
{
    const ls_plan *plan = ctx->plan;
    scratch *room = ctx->workspace->table;
    for (size_t block = 0; block < plan->block_count; block++) {
        chain_terms(ctx, scatter->tensor, NULL, ctx->rows, ls_block_rows(ctx, block));
        if (room->distinct.count == 0) continue;
        ls_sparse_piece *piece =
            ls_sparse_exchange_add(plan->sparse, scatter->slot, block, room->distinct.count);
        memcpy(piece->ids, room->ids, room->distinct.count * sizeof *room->ids);
        for (size_t done = 0; done < room->distinct.count; done += LS_CHUNK_ROWS) {
            const ls_block sums = sum_chunk(ctx, done, scatter->columns);
            float *to[LS_CHUNK_ROWS];
            for (size_t i = 0; i < sums.rows; i++)
                to[i] = ls_sparse_sums(piece) + (done + i) * sums.columns;

            plan->kernels->scatter(sums, to);
        }
    }
}

/* The ids come in an order that depends on the placement, which an exact sum does not see. */
ls_exact_sum ls_table_squares(const ls_tile_context *ctx, const ls_tensor *scatter)
{
    const ls_kernels *kernels = ctx->plan->kernels;
    scratch *room = ctx->workspace->table;
    const ls_operand gradient = {.view = room->panels.gradient};
    ls_exact_sum total = {0};
    chain_batch(ctx, scatter, (ls_range){0, scatter->rows});
    for (size_t done = 0; done < room->distinct.count; done += LS_CHUNK_ROWS) {
        const ls_block rows = sum_chunk(ctx, done, scatter->columns);

        kernels->elementwise(LS_OP_MULTIPLY, rows, gradient, gradient);
        kernels->sum_columns(room->panels.parts[0], rows);
        for (size_t i = 0; i < rows.rows; i++)
            ls_exact_sum_add(&total, *ls_view_at(room->panels.parts[0], i, 0));
    }
    return total;
}

static void update_chunk(const ls_row_chunk *rows, const scratch *room, const ls_update *update,
                         const int32_t *firsts)
{
    rows->kernels->sum_terms(ls_rows_gradient(rows), room->terms, firsts, room->stride);
    ls_rows_update(rows, update);
}

static void update_idle_rows(ls_row_chunk rows, const scratch *room, const ls_update *update,
                             ls_range own)
{
    int32_t ids[LS_CHUNK_ROWS], no_terms[LS_CHUNK_ROWS];
    memset(no_terms, -1, sizeof no_terms);
    rows.ids = ids;
    for (size_t id = own.first, end = own.first + own.count; id < end;) {
        for (rows.count = 0; rows.count < LS_CHUNK_ROWS && id < end; id++)
            if (ls_id_set_find(&room->distinct, (int32_t)id)->id < 0)
                ids[rows.count++] = (int32_t)id;
        update_chunk(&rows, room, update, no_terms);
    }
}

static ls_row_chunk chunk_at(ls_row_chunk rows, const scratch *room, size_t first)
{
    rows.ids = room->ids + first;
    rows.count = ls_min(LS_CHUNK_ROWS, room->distinct.count - first);
    return rows;
}

void ls_table_update(const ls_tile_context *ctx, const ls_tensor *apply, const ls_update *update)
{
    scratch *room = ctx->workspace->table;
    const ls_variable_buffer *table = ctx->plan->places[apply->variable->tensor->number].buffer;
    ls_row_chunk rows = {.kernels = ctx->plan->kernels, .table = table, .room = &room->panels};
    chain_batch(ctx, apply->operands[0], ctx->rows);
    /* Each chunk's rows arrive while the one before it is updated. */
    ls_row_chunk next = chunk_at(rows, room, 0);
    ls_rows_prefetch(&next, update);
    for (size_t done = 0; next.count > 0; done += rows.count) {
        rows = next;
        next = chunk_at(rows, room, done + rows.count);
        ls_rows_prefetch(&next, update);
        update_chunk(&rows, room, update, room->firsts + done);
    }
    ls_update idle;
    if (ls_update_for_idle_rows(apply->optimizer, update, &idle))
        update_idle_rows(rows, room, &idle, ctx->rows);
    ls_rows_average(rows.kernels, table, ctx->rows, update);
}

void ls_table_hand_over(const ls_tile_context *ctx, const ls_tensor *scatter,
                        const ls_gathered_rows *gathered)
{
    scratch *room = ctx->workspace->table;
    /* The tile takes the same share of the places as it has of the table's rows. */
    const size_t first = gathered->count * ctx->rows.first / scatter->rows,
                 end = gathered->count * (ctx->rows.first + ctx->rows.count) / scatter->rows;
    chain_terms(ctx, scatter, gathered, (ls_range){first, end - first},
                (ls_range){0, ctx->batch->row_count});
    for (size_t done = 0; done < room->distinct.count; done += LS_CHUNK_ROWS) {
        const ls_block sums = sum_chunk(ctx, done, scatter->columns);
        float *to[LS_CHUNK_ROWS];
        for (size_t i = 0; i < sums.rows; i++) {
            const size_t place = (size_t)room->ids[done + i];
            gathered->summed[place] = true;
            to[i] = gathered->sums + place * sums.columns;
        }
        ctx->plan->kernels->scatter(sums, to);
    }
}
