/* A step's traffic with the holders: one request to each for all that it borrows, and one with all
 * that it writes. */
#include "distribute/shards/channels.h"

/* Its places in a table's window, or else its rows. */
static ls_range part_of(const ls_loan *loan, size_t slice)
{
    const ls_partition partition = loan->stored->partition;
    if (!loan->window)
        return (ls_range){ls_slice_id(partition, slice, 0), ls_slice_size(partition, slice)};
    const size_t *starts = loan->window->starts;
    return (ls_range){starts[slice], starts[slice + 1] - starts[slice]};
}

static bool is_wanted(const ls_loans *loans, const ls_loan *loan, size_t slice)
{
    return (loan->window || !loans->tables_only) && part_of(loan, slice).count > 0;
}

ls_status ls_holders_request(ls_keeper *keeper, const ls_loans *loans, ls_error *err)
{
    ls_holders *holders = (ls_holders *)keeper;
    for (size_t i = 0; i < holders->count; i++)
        ls_write_word(ls_line_begin(&holders->lines[i], LS_REQUEST_PULL), loans->serving);
    for (const ls_loan *loan = loans->list; loan < loans->list + loans->count; loan++) {
        for (size_t slice = 0; slice < loan->stored->partition.count; slice++) {
            if (!is_wanted(loans, loan, slice)) continue;
            const ls_range part = part_of(loan, slice);
            ls_writer *request = &ls_line_for(holders, loan->stored, slice)->request;
            ls_write_slice(request, loan->stored, slice);
            ls_write_word(request, part.count);
            if (loan->window)
                ls_write_bytes(request, loan->window->rows + part.first,
                               part.count * sizeof(int32_t));
        }
    }
    for (size_t i = 0; !loans->in_team && i < holders->count; i++)
        ls_line_send(holders, &holders->lines[i]);
    return ls_holders_status(holders, err);
}

/* Trades each line's request, or else its reply, for the one that the other worker has for us. */
static ls_status trade(ls_holders *holders, bool replies, ls_error *err)
{
    for (size_t rank = 0; rank < holders->count; rank++) {
        const ls_line *line = &holders->lines[rank];
        if (line->request.failed || line->reply.failed) return ls_fail_memory(err);
        holders->outgoing[rank] = replies ? line->reply.bytes : line->request.bytes;
    }
    return ls_team_all_to_all(holders->team, LS_LONGEST_REQUEST, holders->outgoing,
                              holders->incoming, err);
}

/* When every worker borrows at once, the team carries the requests, and each answers its own share.
 */
static ls_status answer_together(ls_holders *holders, ls_error *err)
{
    const size_t own = holders->placement->worker;
    LS_TRY(trade(holders, false, err));
    for (size_t rank = 0; rank < holders->count; rank++) {
        ls_line *line = &holders->lines[rank];
        holders->own.client = holders->members[rank].name;
        ls_service_answer(&holders->own,
                          rank == own ? &line->request.bytes : &holders->incoming[rank],
                          &line->reply);
    }
    LS_TRY(trade(holders, true, err));
    for (size_t rank = 0; rank < holders->count; rank++) {
        if (rank == own) continue;
        holders->lines[rank].reply.bytes = holders->incoming[rank];
        holders->incoming[rank] = holders->outgoing[rank];
    }
    return LS_OK;
}

static void fill(const ls_loans *loans, const ls_loan *loan, ls_range part, ls_reader *reply)
{
    const ls_variable_spec *variable = loan->stored->variable;
    const size_t size = variable->columns * sizeof(float);
    const float *values = ls_read_bytes(reply, part.count, size);
    if (!values) return;
    if (loan->window)
        memcpy(loan->window->values + part.first * variable->columns, values, part.count * size);
    else
        ls_stored_write(loan->stored, loans->serving ? variable->serving_part : 0, part, values);
}

ls_status ls_holders_receive(ls_keeper *keeper, const ls_loans *loans, ls_error *err)
{
    ls_holders *holders = (ls_holders *)keeper;
    if (loans->in_team && holders->failure.status == LS_OK)
        holders->failure.status = answer_together(holders, &holders->failure);
    for (size_t i = 0; i < holders->count; i++) {
        if (loans->in_team)
            ls_line_accept(holders, &holders->lines[i]);
        else
            (void)ls_line_receive(holders, &holders->lines[i]);
    }
    for (const ls_loan *loan = loans->list; loan < loans->list + loans->count; loan++)
        for (size_t slice = 0; slice < loan->stored->partition.count; slice++)
            if (is_wanted(loans, loan, slice))
                fill(loans, loan, part_of(loan, slice),
                     &ls_line_for(holders, loan->stored, slice)->reader);
    for (size_t i = 0; i < holders->count; i++)
        ls_line_finish(holders, &holders->lines[i]);
    return ls_holders_status(holders, err);
}

/* Closes the gaps of those that have no gradient, and gives the count of the rest. */
static size_t keep_summed(const ls_window *window, ls_range places)
{
    const size_t columns = window->table->variable->columns;
    size_t to = places.first;
    for (size_t from = places.first; from < places.first + places.count;
         to += window->summed[from++]) {
        if (to == from || !window->summed[from]) continue;
        window->rows[to] = window->rows[from];
        memcpy(window->sums + to * columns, window->sums + from * columns, columns * sizeof(float));
    }
    return to - places.first;
}

/* Even a slice with no rows in the batch is named, since its average or state may move. */
static void write_gradient(ls_writer *request, const ls_loan *loan, size_t slice)
{
    const ls_window *window = loan->window;
    const size_t columns = loan->stored->variable->columns;
    ls_range part = part_of(loan, slice);
    if (window) part.count = keep_summed(window, part);
    ls_write_slice(request, loan->stored, slice);
    ls_write_bytes(request, &loan->squared_norm, sizeof(float));
    ls_write_word(request, part.count);
    if (window) ls_write_bytes(request, window->rows + part.first, part.count * sizeof(int32_t));
    ls_write_bytes(request, (window ? window->sums : loan->write) + part.first * columns,
                   part.count * columns * sizeof(float));
}

ls_status ls_holders_push(ls_keeper *keeper, const ls_loans *loans, const ls_batch *batch,
                          ls_error *err)
{
    ls_holders *holders = (ls_holders *)keeper;
    if (holders->counts_batches) ls_holders_begin_step(holders, batch->step);
    for (size_t i = 0; i < holders->count; i++) {
        ls_writer *request = ls_line_begin_write(holders, &holders->lines[i], LS_REQUEST_PUSH);
        ls_write_word(request, batch->step);
        ls_write_word(request, batch->learning_rate != NULL);
        ls_write_bytes(request, batch->learning_rate ? batch->learning_rate : &(double){0},
                       sizeof(double));
    }
    if (holders->counts_batches) ls_holders_end_step(holders);
    for (const ls_loan *loan = loans->list; loan < loans->list + loans->count; loan++)
        for (size_t slice = 0; loan->written && slice < loan->stored->partition.count; slice++)
            write_gradient(&ls_line_for(holders, loan->stored, slice)->request, loan, slice);
    for (size_t i = 0; i < holders->count; i++)
        ls_line_send(holders, &holders->lines[i]);
    return ls_holders_status(holders, err);
}

ls_status ls_holders_settle(ls_keeper *keeper, ls_error *err)
{
    ls_holders *holders = (ls_holders *)keeper;
    LS_TRY(ls_holders_status(holders, err));
    if (holders->team) {
        ls_slices_synchronize(holders->own.slices);
        return ls_team_barrier(holders->team, err);
    }
    for (size_t i = 0; i < holders->count; i++) {
        (void)ls_line_begin(&holders->lines[i], LS_REQUEST_SETTLE);
        ls_line_send(holders, &holders->lines[i]);
    }
    for (size_t i = 0; i < holders->count; i++) {
        if (ls_read_word(ls_line_receive(holders, &holders->lines[i]), 1))
            holders->stopper = holders->members[i].name;
        ls_line_finish(holders, &holders->lines[i]);
    }
    return ls_holders_status(holders, err);
}
