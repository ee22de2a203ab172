/* Runs the rounds of a planned all-reduce. */
#include "base/math/float_mode.h"
#include "comm/collective/reduce_plan.h"

static float *in_array(const ls_all_reduce *reduce, size_t block, ls_range lines)
{
    return reduce->arrays[block] + lines.first * LS_LINE_FLOATS;
}

static float *in_scratch(const ls_all_reduce *reduce, size_t piece, size_t line)
{
    const size_t place = piece % reduce->window;
    return reduce->scratch + (place * reduce->scratch_lines + line) * LS_LINE_FLOATS;
}

static bool is_skipped(const ls_all_reduce *reduce, const ls_step *step)
{
    return step->grain >= reduce->grains;
}

/* Terms and totals are posted at different times, so each have a slot of their own. */
static void post_step(ls_all_reduce *reduce, size_t piece, ls_step *step)
{
    const bool total = step->kind == LS_STEP_SEND_TOTAL || step->kind == LS_STEP_TAKE_TOTAL;
    const size_t slot = 2 * piece + total, size = step->lines.count * LS_CACHE_LINE;
    if (step->kind == LS_STEP_SEND_TERM || step->kind == LS_STEP_SEND_TOTAL) {
        float *from = in_array(reduce, step->block, step->lines);
        ls_call_send(&reduce->call, &step->transfer, step->peer, slot, from, size);
    } else {
        float *into =
            total ? in_array(reduce, 0, step->lines) : in_scratch(reduce, piece, step->scratch);
        ls_call_receive(&reduce->call, &step->transfer, step->peer, slot, into, size);
    }
}

static void post_all(ls_all_reduce *reduce, size_t piece, ls_step_kind kind)
{
    const ls_range steps = reduce->pieces[piece].steps;
    for (size_t i = steps.first; i < steps.first + steps.count; i++)
        if (reduce->steps[i].kind == kind && !is_skipped(reduce, &reduce->steps[i]))
            post_step(reduce, piece, &reduce->steps[i]);
}

static void fold(ls_all_reduce *reduce, ls_range lines)
{
    float *sum = in_array(reduce, 0, lines);
    for (size_t i = 0; i < reduce->own_count; i++)
        reduce->terms[i] = in_array(reduce, i, lines);
    if (reduce->own_count > 0) {
        ls_tree_sum(reduce->terms, reduce->own_joins, reduce->own_count, lines.count, sum);
        return;
    }
    for (size_t i = 0; i < lines.count * LS_LINE_FLOATS; i++)
        sum[i] = -0.0F; /* adding it changes nothing, not even a zero's sign */
}

/* The others' terms lie side by side in scratch, in the order of their grains. */
static void finish_tree(ls_all_reduce *reduce, size_t piece, ls_range lines)
{
    const ls_range own = reduce->blocks[reduce->comm->rank];
    for (size_t i = 0, taken = 0; i < reduce->term_count; i++)
        reduce->terms[i] = i >= own.first && i < own.first + own.count
                               ? in_array(reduce, i - own.first, lines)
                               : in_scratch(reduce, piece, taken++ * lines.count);
    ls_tree_sum(reduce->terms, reduce->joins, reduce->term_count, lines.count,
                in_array(reduce, 0, lines));
}

/* False if it has to wait for its message. */
static bool take_step(ls_all_reduce *reduce, size_t piece, ls_step *step)
{
    float *sum = in_array(reduce, 0, step->lines);
    switch (step->kind) {
    case LS_STEP_FOLD: fold(reduce, step->lines); break;
    case LS_STEP_TREE: finish_tree(reduce, piece, step->lines); break;
    case LS_STEP_SEND_TERM:
    case LS_STEP_SEND_TOTAL: post_step(reduce, piece, step); break;
    case LS_STEP_TAKE_TERM:
    case LS_STEP_TAKE_TOTAL: return step->transfer.done;
    case LS_STEP_ADD_TERM:
        if (!step->transfer.done) return false;
        ls_add_lines(sum, step->transfer.bytes, step->lines.count, sum);
        break;
    }
    return true;
}

static void run_piece(ls_all_reduce *reduce, size_t index)
{
    ls_reduce_piece *piece = &reduce->pieces[index];
    /* Not sooner: a rank with no grain in this round may still be writing where totals land. */
    if (!piece->started) post_all(reduce, index, LS_STEP_TAKE_TOTAL);
    piece->started = true;
    for (; piece->next_step < piece->steps.count; piece->next_step++) {
        ls_step *step = &reduce->steps[piece->steps.first + piece->next_step];
        if (!is_skipped(reduce, step) && !take_step(reduce, index, step)) return;
    }
}

/* The peer that a started piece waits for, or LS_NOBODY when it is complete. */
static size_t awaited_by(const ls_all_reduce *reduce, ls_reduce_piece *piece)
{
    const ls_step *steps = &reduce->steps[piece->steps.first];
    if (piece->next_step < piece->steps.count) return steps[piece->next_step].peer;
    for (; piece->next_unsent < piece->steps.count; piece->next_unsent++) {
        const ls_step *step = &steps[piece->next_unsent];
        if (step->transfer.sending && !step->transfer.done) return step->peer;
    }
    return LS_NOBODY;
}

static void open_pieces(ls_all_reduce *reduce)
{
    const size_t end = ls_min(reduce->retired + reduce->window, reduce->piece_count);
    for (; reduce->opened < end; reduce->opened++) {
        ls_reduce_piece *piece = &reduce->pieces[reduce->opened];
        piece->next_step = piece->next_unsent = 0;
        piece->started = false;
        post_all(reduce, reduce->opened,
                 piece->algorithm == LS_REDUCE_TREE ? LS_STEP_TAKE_TERM : LS_STEP_ADD_TERM);
    }
}

/* Does all that can be done without waiting. Gives the peer that the oldest piece waits for, or
 * LS_NOBODY when every ready piece is complete. */
static size_t run_window(ls_all_reduce *reduce)
{
    for (;;) {
        open_pieces(reduce);
        size_t end = reduce->retired;
        while (end < reduce->opened && reduce->pieces[end].tensors <= reduce->ready)
            run_piece(reduce, end++);
        if (end == reduce->retired) return LS_NOBODY;
        const size_t peer = awaited_by(reduce, &reduce->pieces[reduce->retired]);
        if (peer != LS_NOBODY) return peer;
        reduce->retired++;
    }
}

static void set_grains(ls_all_reduce *reduce, size_t grains)
{
    const ls_comm *comm = reduce->comm;
    const ls_range own = reduce->blocks[comm->rank], last = reduce->blocks[comm->size - 1];
    size_t count = 0;
    while (count < last.first + last.count && reduce->firsts[count] < grains)
        count++;
    reduce->grains = grains;
    reduce->term_count = count;
    reduce->own_count = count > own.first ? ls_min(count - own.first, own.count) : 0;
    ls_tree_joins(reduce->firsts, count, reduce->joins);
    ls_tree_joins(reduce->firsts + own.first, reduce->own_count, reduce->own_joins);
}

static ls_status refuse(ls_all_reduce *reduce, const char *mistake, ls_error *err)
{
    return ls_comm_fail(reduce->comm, err, LS_INVALID_ARGUMENT, "{peer:%s} %s",
                        reduce->comm->names[reduce->comm->rank], mistake);
}

ls_status ls_all_reduce_begin(ls_all_reduce *reduce, size_t grains, ls_error *err)
{
    if (reduce->call.comm) return refuse(reduce, "began an all-reduce in mid-round", err);
    if (grains == 0 || grains > reduce->total_grains)
        return refuse(reduce, "began an all-reduce over no grains, or more than it planned", err);
    const ls_signature signature = {.kind = LS_CALL_ALL_REDUCE,
                                    .root = 0,
                                    .size = reduce->values,
                                    .grains = grains,
                                    .plan = reduce->digest};
    LS_TRY(ls_call_begin(reduce->comm, signature, &reduce->call, err));
    if (grains != reduce->grains) set_grains(reduce, grains);
    reduce->ready = reduce->opened = reduce->retired = 0;
    open_pieces(reduce);
    return LS_OK;
}

ls_status ls_all_reduce_advance(ls_all_reduce *reduce, size_t ready, ls_error *err)
{
    if (!reduce->call.comm) return refuse(reduce, "advanced an all-reduce before its start", err);
    const ls_comm *comm = reduce->comm;
    reduce->ready = ls_max(reduce->ready, ready);
    const ls_float_mode callers = ls_float_mode_enter();
    do {
        (void)run_window(reduce);
    } while (comm->transport && comm->transport->progress(comm->self));
    ls_float_mode_leave(&callers);
    return ls_comm_check(reduce->comm, err);
}

ls_status ls_all_reduce_finish(ls_all_reduce *reduce, ls_error *err)
{
    if (!reduce->call.comm) return refuse(reduce, "finished an all-reduce before its start", err);
    reduce->ready = reduce->tensor_count;
    const ls_float_mode callers = ls_float_mode_enter();
    ls_status status = LS_OK;
    for (size_t peer = 0; status == LS_OK && (peer = run_window(reduce)) != LS_NOBODY;)
        status = ls_call_idle(&reduce->call, peer, err);
    ls_float_mode_leave(&callers);
    return status == LS_OK ? ls_call_end(&reduce->call, err) : status;
}
