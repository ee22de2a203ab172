#include "backend/cpu/table_update.h"

#include "backend/cpu/exchange.h"
#include "backend/cpu/row_update.h"

/* One lookup's share of a table's gradient, with all that is the same for every row. */
typedef struct source {
    ls_feed ids;
    size_t length;
    const float *gradient;
    size_t term_stride;     /* floats from one id's term to the next; 0 if they share one */
    const ls_tensor *terms; /* a COMBINE_GRAD, whose weights may leave ids out; or NULL */
} source;

typedef struct ls_table_scratch {
    source *sources;
    ls_term *terms;
    int32_t *slots;                /* a hash table of places in `ids`; -1 is free */
    int32_t *ids, *firsts, *lasts; /* the distinct ids, and the ends of their chains */
    ls_row_room panels;
    size_t distinct;
    size_t stride; /* between the panels of a term */
    unsigned slot_bits;
} scratch;

/* A peer may send sums for every row of its grains, even past the last that there can be. */
static size_t most_terms(const ls_plan *plan, const ls_tensor *scatter)
{
    const ls_program *program = &plan->program;
    const size_t rows = program->team
                            ? ls_round_up(program->batch_size, ls_grain_rows(program->batch_size))
                            : program->most_rows;
    return ls_ids_per_row(scatter) * rows;
}

/* At most a quarter full, so that probes seldom collide. */
static unsigned slot_bits_for(size_t terms, size_t table_rows)
{
    return ls_ceil_log2(ls_min(terms, table_rows)) + 2;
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
    room->slots = LS_NEW(arena, int32_t, (size_t)1 << slot_bits_for(terms, terms));
    room->ids = LS_NEW(arena, int32_t, terms);
    room->firsts = LS_NEW(arena, int32_t, terms);
    room->lasts = LS_NEW(arena, int32_t, terms);
    room->panels = ls_row_room_create(columns, arena);
    return room;
}

/* The slot that holds `id`, or the free one where it belongs. */
static inline int32_t *slot_for(const scratch *room, int32_t id)
{
    const uint32_t golden_ratio = 0x9e3779b9, mask = (1U << room->slot_bits) - 1;
    uint32_t at = (uint32_t)id * golden_ratio >> (32 - room->slot_bits);
    while (room->slots[at] >= 0 && room->ids[room->slots[at]] != id)
        at = (at + 1) & mask;
    return &room->slots[at];
}

static inline void add_term(scratch *room, int32_t id, int32_t term)
{
    int32_t *slot = slot_for(room, id);
    if (*slot < 0) {
        *slot = (int32_t)room->distinct++;
        room->ids[*slot] = id;
        room->firsts[*slot] = term;
    } else {
        room->terms[room->lasts[*slot]].next = term;
    }
    room->lasts[*slot] = term;
}

static void clear_chains(scratch *room, size_t terms, size_t table_rows, size_t stride)
{
    room->distinct = 0;
    room->stride = stride;
    room->slot_bits = slot_bits_for(terms, table_rows);
    memset(room->slots, -1, sizeof(int32_t) << room->slot_bits);
}

/* Whether a combiner left out the id at this place of a list, for its weight. */
static bool is_weightless(const ls_plan *plan, const ls_tensor *terms, size_t row, size_t place)
{
    const ls_view weights = plan->places[terms->operands[2]->number].view;
    return !ls_combines_weight(terms, *ls_view_at(weights, row, place));
}

static source source_of(const ls_task *task, const ls_tensor *lists, const ls_tensor *terms)
{
    const ls_view gradient = task->plan->places[terms->number].view;
    return (source){task->batch->feeds[lists->index], lists->columns, gradient.data,
                    ls_term_spacing(terms) / LS_PANEL * gradient.stride,
                    terms->op == LS_OP_COMBINE_GRAD ? terms : NULL};
}

/* Chains the terms of each of the `own` ids in the order of their rows. */
static void chain_terms(const ls_task *task, const ls_tensor *scatter, ls_range own, ls_range rows,
                        scratch *room)
{
    const ls_plan *plan = task->plan;
    const unsigned grain_bits = ls_ceil_log2(ls_grain_rows(plan->program.batch_size));
    clear_chains(room, ls_ids_per_row(scatter) * rows.count, own.count,
                 ls_panel_stride(plan->program.most_rows));
    source *end = room->sources;
    for (size_t pair = 0; pair < scatter->operand_count; pair += 2)
        *end++ = source_of(task, scatter->operands[pair], scatter->operands[pair + 1]);

    int32_t count = 0;
    for (size_t row = rows.first; row < rows.first + rows.count; row++) {
        for (const source *from = room->sources; from < end; from++) {
            const int32_t *ids = ls_feed_row(&from->ids, task->batch->rows[row]);
            for (size_t i = 0; i < from->length; i++) {
                if ((size_t)ids[i] - own.first >= own.count) continue;
                if (from->terms && is_weightless(plan, from->terms, row, i)) continue;
                room->terms[count] =
                    (ls_term){from->gradient + row * LS_PANEL + i * from->term_stride,
                              (uint32_t)(row >> grain_bits), -1};
                add_term(room, ids[i], count++);
            }
        }
    }
}

/* A block's sum stands in the tree where the block's first grain would. */
static void chain_exchanged(const ls_task *task, const ls_tensor *scatter, ls_range own,
                            scratch *room)
{
    const ls_sparse_exchange *exchange = task->plan->sparse;
    const size_t table = task->plan->places[scatter->number].producer->slot;
    clear_chains(room, most_terms(task->plan, scatter), own.count, LS_PANEL);

    int32_t count = 0;
    for (size_t block = 0; block < ls_sparse_block_count(exchange); block++) {
        const uint32_t grain = (uint32_t)ls_sparse_block_grain(exchange, block);
        for (ls_sparse_piece *piece = ls_sparse_first(exchange, table, block); piece;
             piece = ls_sparse_next(piece)) {
            for (size_t i = 0; i < piece->count; i++) {
                if ((size_t)piece->ids[i] - own.first >= own.count) continue;
                room->terms[count] =
                    (ls_term){ls_sparse_sums(piece) + i * scatter->columns, grain, -1};
                add_term(room, piece->ids[i], count++);
            }
        }
    }
}

static void chain_batch(const ls_task *task, const ls_tensor *scatter, ls_range own, scratch *room)
{
    if (task->plan->sparse)
        chain_exchanged(task, scatter, own, room);
    else
        chain_terms(task, scatter, own, (ls_range){0, task->batch->row_count}, room);
}

/* The gradients of some of the chained ids, from the `first` on. */
static ls_block sum_chunk(const ls_task *task, size_t first, size_t columns)
{
    const scratch *room = task->workspace->table;
    const ls_block sums = {room->panels.gradient, ls_min(LS_CHUNK_ROWS, room->distinct - first),
                           columns};
    task->plan->kernels->sum_terms(sums, room->terms, room->firsts + first, room->stride);
    return sums;
}

void ls_table_share(const ls_task *task, const ls_instruction *scatter)
{
    const ls_plan *plan = task->plan;
    scratch *room = task->workspace->table;
    for (size_t block = 0; block < plan->block_count; block++) {
        chain_terms(task, scatter->tensor, task->rows, ls_block_rows(task, block), room);
        if (room->distinct == 0) continue;
        ls_sparse_piece *piece =
            ls_sparse_exchange_add(plan->sparse, scatter->slot, block, room->distinct);
        memcpy(piece->ids, room->ids, room->distinct * sizeof *room->ids);
        for (size_t done = 0; done < room->distinct; done += LS_CHUNK_ROWS) {
            const ls_block sums = sum_chunk(task, done, scatter->columns);
            float *to[LS_CHUNK_ROWS];
            for (size_t i = 0; i < sums.rows; i++)
                to[i] = ls_sparse_sums(piece) + (done + i) * sums.columns;

            plan->kernels->scatter(sums, to);
        }
    }
}

/* The ids come in an order that depends on the placement, which an exact sum does not see. */
ls_exact_sum ls_table_squares(const ls_task *task, const ls_tensor *scatter)
{
    const ls_kernels *kernels = task->plan->kernels;
    scratch *room = task->workspace->table;
    const ls_operand gradient = {room->panels.gradient};
    ls_exact_sum total = {0};
    chain_batch(task, scatter, (ls_range){0, scatter->rows}, room);
    for (size_t done = 0; done < room->distinct; done += LS_CHUNK_ROWS) {
        const ls_block rows = sum_chunk(task, done, scatter->columns);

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
    /* The rows arrive while their gradients are summed. */
    rows->kernels->sum_terms(ls_rows_prepare(rows, update), room->terms, firsts, room->stride);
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
            if (*slot_for(room, (int32_t)id) < 0) ids[rows.count++] = (int32_t)id;
        update_chunk(&rows, room, update, no_terms);
    }
}

void ls_table_update(const ls_task *task, const ls_tensor *apply, const ls_update *update)
{
    scratch *room = task->workspace->table;
    const ls_stored *table = task->plan->places[apply->variable->tensor->number].stored;
    ls_row_chunk rows = {task->plan->kernels, table, &room->panels};
    chain_batch(task, apply->operands[0], task->rows, room);
    for (size_t done = 0; done < room->distinct; done += LS_CHUNK_ROWS) {
        rows.ids = room->ids + done;
        rows.count = ls_min(LS_CHUNK_ROWS, room->distinct - done);
        update_chunk(&rows, room, update, room->firsts + done);
    }
    ls_update idle;
    if (ls_update_for_idle_rows(apply->optimizer, update, &idle))
        update_idle_rows(rows, room, &idle, task->rows);
    ls_rows_average(rows.kernels, table, task->rows, update);
}

void ls_table_hand_over(const ls_task *task, const ls_tensor *scatter, const ls_window *window)
{
    scratch *room = task->workspace->table;
    chain_batch(task, scatter, task->rows, room);
    for (size_t done = 0; done < room->distinct; done += LS_CHUNK_ROWS) {
        const ls_block sums = sum_chunk(task, done, scatter->columns);
        float *to[LS_CHUNK_ROWS];
        for (size_t i = 0; i < sums.rows; i++) {
            const size_t place = ls_window_place(window, room->ids[done + i]);
            window->summed[place] = true;
            to[i] = window->sums + place * sums.columns;
        }
        task->plan->kernels->scatter(sums, to);
    }
}
