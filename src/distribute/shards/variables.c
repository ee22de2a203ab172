/* Makes variables on the holders, and moves runs of their rows. */
#include "distribute/shards/channels.h"
#include "distribute/shards/slice_update.h"
#include "graph/describe.h"

static ls_status add_to_team(ls_holders *holders, const ls_graph *graph, ls_stored *added,
                             size_t count, ls_error *err)
{
    ls_arena arena = {0};
    ls_slicing *wanted = LS_NEW(&arena, ls_slicing, count);
    size_t tables = 0;
    for (ls_stored *each = added; wanted && each < added + count; each++) {
        if (!each->keeper) continue;
        each->partition = (ls_partition){each->variable->rows, holders->count};
        wanted[tables++] = (ls_slicing){each->variable->name, each->partition};
    }
    const ls_status status = wanted ? ls_slices_add(holders->own.slices, graph, wanted, tables, err)
                                    : ls_fail_memory(err);
    ls_arena_release(&arena);
    const size_t rank = holders->placement->worker;
    for (ls_stored *each = added; status == LS_OK && each < added + count; each++) {
        if (!each->keeper) continue;
        each->number = holders->variable_count++;
        each->data = ls_slices_find(holders->own.slices, each->number)->slices[rank]->stored.data;
        each->held =
            (ls_range){ls_slice_id(each->partition, rank, 0), ls_slice_size(each->partition, rank)};
    }
    return status;
}

/* The slices go round the servers, each variable starting where the last one ended. */
static ls_status add_to_servers(ls_holders *holders, const ls_graph *graph, ls_stored *added,
                                size_t count, ls_error *err)
{
    for (ls_stored *each = added; each < added + count; each++)
        LS_TRY(ls_partition_variable(&holders->placement->partitioning, each->variable,
                                     &each->partition, err));
    json_t *list = json_array(), *description = ls_graph_describe(graph);
    for (ls_stored *each = added; each < added + count; each++) {
        each->number = holders->variable_count++;
        each->first_holder = holders->next_holder;
        holders->next_holder = (holders->next_holder + each->partition.count) % holders->count;
        list = ls_json_push(list, json_pack("[siibi]", each->variable->name,
                                            (int)each->partition.rows, (int)each->partition.count,
                                            each->partition.by_mod, (int)each->first_holder));
    }
    ls_writer *request = ls_line_begin(holders->lines, LS_REQUEST_ADD);
    ls_write_json(request, description);
    ls_write_json(request, list);
    json_decref(description);
    json_decref(list);
    holders->unpublished = true;
    return ls_lines_tell_all(holders, err);
}

static ls_status attach(ls_holders *holders, ls_stored *stored, ls_error *err)
{
    const ls_variable_spec *variable = stored->variable;
    ls_write_text(ls_line_begin(holders->lines, LS_REQUEST_ATTACH), ls_text_of(variable->name));
    ls_line_send(holders, holders->lines);
    ls_reader *reply = ls_line_receive(holders, holders->lines);
    stored->number = ls_read_word(reply, SIZE_MAX);
    const size_t rows = ls_read_word(reply, INT32_MAX), columns = ls_read_word(reply, INT32_MAX),
                 parts = ls_read_word(reply, LS_MOST_PARTS),
                 count = ls_read_word(reply, ls_min(rows, LS_MOST_SLICES));
    stored->partition = (ls_partition){rows, count, ls_read_word(reply, 1)};
    stored->first_holder = ls_read_word(reply, holders->count - 1);
    reply->failed |= count == 0;
    ls_line_finish(holders, holders->lines);
    LS_TRY(ls_holders_status(holders, err));
    if (rows == variable->rows && columns == variable->columns && parts == variable->part_count)
        return LS_OK;
    return ls_fail(err, LS_CONFLICT,
                   "variable '%s' is [%zu, %zu] here, and [%zu, %zu] or under another optimizer on "
                   "the chief; every worker must build the same model",
                   variable->name, variable->rows, variable->columns, rows, columns);
}

ls_status ls_holders_add(ls_keeper *keeper, const ls_graph *graph, ls_stored *added, size_t count,
                         ls_error *err)
{
    ls_holders *holders = (ls_holders *)keeper;
    ls_error why = holders->failure;
    if (why.status == LS_OK && !ls_is_follower(holders->placement))
        why.status =
            (holders->team ? add_to_team : add_to_servers)(holders, graph, added, count, &why);
    for (size_t i = 0; why.status == LS_OK && ls_is_follower(holders->placement) && i < count; i++)
        why.status = attach(holders, &added[i], &why);
    /* The weights list these now, so they must never be reached. */
    holders->failure = why;
    return ls_holders_status(holders, err);
}

ls_status ls_holders_initialize(ls_keeper *keeper, uint64_t seed, ls_pool *pool, ls_error *err)
{
    ls_holders *holders = (ls_holders *)keeper;
    if (holders->team) ls_slices_initialize(holders->own.slices, seed, pool);
    if (holders->team || ls_is_follower(holders->placement)) return LS_OK;
    ls_write_word(ls_line_begin(holders->lines, LS_REQUEST_INITIALIZE), seed);
    return ls_lines_tell_all(holders, err);
}

ls_status ls_holders_publish(ls_holders *holders, ls_error *err)
{
    if (!holders || !holders->unpublished) return LS_OK;
    holders->unpublished = false;
    (void)ls_line_begin(holders->lines, LS_REQUEST_PUBLISH);
    return ls_lines_tell_all(holders, err);
}

/* Some rows of one part, between here and the holders. Just one of `to` and `from` is set. */
typedef struct transfer {
    const ls_stored *stored;
    size_t part;
    ls_range ids;
    float *to;
    const float *from;
    bool adds;
} transfer;

/* Where one of a slice's rows is among the transfer's values. */
static size_t offset_of(const transfer *job, size_t slice, size_t row)
{
    return (ls_slice_id(job->stored->partition, slice, row) - job->ids.first) *
           job->stored->variable->columns;
}

static void move_rows(ls_holders *holders, const transfer *job, size_t slice, ls_range rows)
{
    const size_t size = job->stored->variable->columns * sizeof(float);
    ls_line *line = ls_line_for(holders, job->stored, slice);
    ls_writer *request = job->to ? ls_line_begin(line, LS_REQUEST_GET)
                                 : ls_line_begin_write(holders, line, LS_REQUEST_PUT);
    if (job->from) ls_write_word(request, job->adds);
    ls_write_slice(request, job->stored, slice);
    ls_write_word(request, job->part);
    ls_write_word(request, rows.first);
    ls_write_word(request, rows.count);
    for (size_t i = 0; job->from && i < rows.count; i++)
        ls_write_bytes(request, job->from + offset_of(job, slice, rows.first + i), size);
    ls_line_send(holders, line);
    const char *values =
        ls_read_bytes(ls_line_receive(holders, line), job->to ? rows.count : 0, size);
    for (size_t i = 0; job->to && values && i < rows.count; i++)
        memcpy(job->to + offset_of(job, slice, rows.first + i), values + i * size, size);
    ls_line_finish(holders, line);
}

static ls_status move(ls_holders *holders, const transfer *job, ls_error *err)
{
    enum { VALUES_AT_A_TIME = 1 << 20 };
    const ls_partition partition = job->stored->partition;
    const size_t most = ls_ceil_div(VALUES_AT_A_TIME, job->stored->variable->columns);
    (void)pthread_mutex_lock(&holders->getting);
    for (size_t slice = 0; holders->failure.status == LS_OK && slice < partition.count; slice++) {
        const ls_range rows = ls_slice_rows_of(partition, slice, job->ids);
        for (size_t done = 0; done < rows.count; done += most)
            move_rows(holders, job, slice,
                      (ls_range){rows.first + done, ls_min(most, rows.count - done)});
    }
    const ls_status status = ls_holders_status(holders, err);
    (void)pthread_mutex_unlock(&holders->getting);
    return status;
}

ls_status ls_holders_get(ls_keeper *keeper, const ls_stored *stored, size_t part, ls_range rows,
                         float *values, ls_error *err)
{
    transfer job = {stored, part, rows};
    job.to = values;
    return move((ls_holders *)keeper, &job, err);
}

ls_status ls_holders_put(ls_keeper *keeper, const ls_stored *stored, size_t part, ls_range rows,
                         const float *values, bool adds, ls_error *err)
{
    ls_holders *holders = (ls_holders *)keeper;
    const transfer job = {stored, part, rows, NULL, values, adds};
    if (keeper->keeps_all) return move(holders, &job, err);
    LS_TRY(ls_holders_status(holders, err));
    const size_t rank = holders->placement->worker;
    const ls_range own = ls_slice_rows_of(stored->partition, rank, rows);
    ls_slice *slice = ls_slices_find(holders->own.slices, stored->number)->slices[rank];
    (void)pthread_mutex_lock(&slice->lock);
    if (own.count > 0)
        ls_slice_assign(slice, part, own, values + offset_of(&job, rank, own.first), adds);
    (void)pthread_mutex_unlock(&slice->lock);
    return LS_OK;
}
