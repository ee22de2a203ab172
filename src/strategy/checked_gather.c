/* Gathers the replicas' arrays in a custom loop, and checks that all workers are in the same
 * collective call. */
#include "strategy/strategy.h"

static void write_array(ls_writer *message, const ls_array *array)
{
    ls_write_word(message, !array ? 0 : array->holds_ids ? 2 : 1);
    if (!array) return;
    ls_write_word(message, array->rows);
    ls_write_word(message, array->columns);
    ls_write_bytes(message, array->cells, ls_array_size(array) * sizeof(float));
}

/* False when out of memory. */
static bool read_array(ls_reader *reader, ls_array **out)
{
    const uint64_t kind = ls_read_word(reader, 2);
    if (kind == 0) return true;
    const size_t rows = ls_read_word(reader, INT32_MAX), columns = ls_read_word(reader, INT32_MAX);
    const void *cells = ls_read_bytes(reader, rows * columns, sizeof(float));
    if (!cells) return true;
    *out = ls_array_allocate(rows, columns, kind == 2);
    if (*out) memcpy((*out)->cells, cells, rows * columns * sizeof(float));
    return *out != NULL;
}

typedef struct note {
    ls_text call;
    uint64_t subject, detail;
} note;

/* A failure explains more than the difference that it causes, so it comes first. */
static ls_status judge(ls_strategy *strategy, const ls_rank_messages *received, ls_reader *readers,
                       ls_error *err)
{
    note first = {0};
    ls_error failure = {0}, difference = {0};
    for (size_t worker = 0; worker < received->count; worker++) {
        ls_reader *reader = &readers[worker];
        *reader = ls_reader_of(&received->by_rank[worker]);
        note each = {.call = ls_read_text(reader)};
        each.subject = ls_read_word(reader, UINT64_MAX);
        each.detail = ls_read_word(reader, UINT64_MAX);
        (void)ls_read_outcome(reader, failure.status == LS_OK ? &failure : NULL);
        if (reader->failed)
            return ls_fail_malformed(err, ls_comm_name(strategy->exec.comm, worker));
        if (worker == 0) first = each;
        const bool same_call = ls_text_equal(each.call, first.call);
        if (difference.status == LS_OK &&
            !(same_call && each.subject == first.subject && each.detail == first.detail))
            ls_error_set(
                &difference, LS_INVALID_ARGUMENT,
                "replica %zu is at %.*s%s, and replica 0 at %.*s; all must make the same calls",
                worker * strategy->placement.replica_count, LS_QUOTED(each.call),
                same_call ? " with other arguments" : "", LS_QUOTED(first.call));
    }
    const ls_error *root_cause = failure.status != LS_OK ? &failure : &difference;
    if (difference.status != LS_OK) strategy->mismatch = *root_cause;
    return ls_error_pass(err, root_cause);
}

static ls_status read_arrays(const ls_strategy *strategy, ls_reader *readers, ls_value **all,
                             ls_error *err)
{
    const size_t each = strategy->placement.replica_count;
    *all = ls_value_allocate(ls_placement_replicas(&strategy->placement));
    for (size_t i = 0; *all && i < (*all)->count; i++) {
        if (!read_array(&readers[i / each], &(*all)->arrays[i])) return ls_fail_memory(err);
        if (i % each + 1 == each)
            LS_TRY(ls_reader_finish(&readers[i / each], ls_comm_name(strategy->exec.comm, i / each),
                                    err));
    }
    return *all ? LS_OK : ls_fail_memory(err);
}

static ls_status gather_alone(const ls_error *own, const ls_value *local, ls_value **all,
                              ls_error *err)
{
    if (own && own->status != LS_OK) return ls_error_pass(err, own);
    if (!all) return LS_OK;
    *all = ls_value_allocate(local->count);
    for (size_t i = 0; *all && i < local->count; i++)
        (*all)->arrays[i] = ls_array_share(local->arrays[i]);
    return *all ? LS_OK : ls_fail_memory(err);
}

ls_status ls_strategy_checked_gather(ls_strategy *strategy, ls_call_id call_id, const ls_error *own,
                                     const ls_value *local, ls_value **all, ls_error *err)
{
    if (all) *all = NULL;
    if (!strategy->exec.comm) return gather_alone(own, local, all, err);
    if (strategy->group && strategy->mismatch.status != LS_OK)
        return ls_error_pass(err, &strategy->mismatch);
    ls_writer message = {0};
    ls_write_text(&message, ls_text_of(call_id.call));
    ls_write_word(&message, call_id.subject);
    ls_write_word(&message, call_id.detail);
    ls_write_outcome(&message, own);
    for (size_t i = 0; all && i < ls_value_local_count(local); i++)
        write_array(&message, local->arrays[i]);

    ls_arena arena = {0};
    ls_rank_messages received;
    ls_status status =
        ls_comm_all_gather_bytes(strategy->exec.comm, &message, PTRDIFF_MAX / 4, &received, err);
    ls_reader *readers = LS_NEW(&arena, ls_reader, received.count);
    if (status == LS_OK)
        status = readers ? judge(strategy, &received, readers, err) : ls_fail_memory(err);
    if (status == LS_OK && all) status = read_arrays(strategy, readers, all, err);
    ls_rank_messages_release(&received);
    ls_arena_release(&arena);
    return status;
}

ls_status ls_strategy_collect(ls_strategy *strategy, ls_call_id call_id, const ls_value *local,
                              ls_value **out, ls_error *err)
{
    ls_error own = {0};
    if (ls_value_local_count(local) != strategy->placement.replica_count)
        ls_error_set(&own, LS_INVALID_ARGUMENT,
                     "the value is NULL, or belongs to a strategy with another count of replicas");
    return ls_strategy_checked_gather(strategy, call_id, &own, local, out, err);
}
