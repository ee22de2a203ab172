#include "distribute/shards/service.h"

#include "backend/program.h"
#include "distribute/placement/placement.h"
#include "graph/describe.h"

/* The part of a request that is about one slice. */
typedef struct entry {
    const ls_sliced_variable *variable;
    ls_slice *slice;
    size_t number;
} entry;

static ls_shard_service *service_of(ls_rpc_server *call)
{
    return (ls_shard_service *)call;
}

static ls_status read_slice(ls_rpc_server *call, entry *out, ls_error *err)
{
    const size_t number = ls_read_word(&call->request, SIZE_MAX),
                 slice = ls_read_word(&call->request, SIZE_MAX);
    if (call->request.failed) return ls_fail_malformed(err, call->client);
    const ls_sliced_variable *variable = ls_slices_find(service_of(call)->slices, number);
    *out = (entry){.variable = variable,
                   .slice = variable && slice < variable->slicing.partition.count
                                ? variable->slices[slice]
                                : NULL,
                   .number = slice};
    if (out->slice) return LS_OK;
    return ls_refuse(err, "{peer:%s} asked for slice %zu of variable %zu, which is not here",
                     call->client, slice, number);
}

static ls_status refuse_row(const ls_rpc_server *call, const entry *in, int64_t row, ls_error *err)
{
    return ls_refuse(
        err, "{peer:%s} named row %" PRId64 " in slice %zu of '%s', which has %zu rows",
        call->client, row, in->number, in->variable->slicing.name, in->slice->shape.rows);
}

static ls_status read_run(ls_rpc_server *call, entry *in, size_t *part, ls_range *rows,
                          ls_error *err)
{
    LS_TRY(read_slice(call, in, err));
    *part = ls_read_word(&call->request, in->variable->part_count - 1);
    rows->first = ls_read_word(&call->request, INT32_MAX);
    rows->count =
        ls_read_word(&call->request, LS_LONGEST_REQUEST / sizeof(float) / in->variable->columns);
    const size_t end = rows->first + rows->count;
    return end <= in->slice->shape.rows ? LS_OK : refuse_row(call, in, (int64_t)end - 1, err);
}

static ls_status read_rows(ls_rpc_server *call, const entry *in, ls_slice_write *out, ls_error *err)
{
    const size_t most = in->slice->shape.rows;
    *out = (ls_slice_write){.rows = NULL, .count = ls_read_word(&call->request, INT32_MAX)};
    if (!in->variable->dense)
        out->rows = ls_read_bytes(&call->request, out->count, sizeof *out->rows);
    if (call->request.failed || (in->variable->dense && out->count != most))
        return ls_fail_malformed(err, call->client);
    for (size_t i = 0; out->rows && i < out->count; i++)
        if ((size_t)out->rows[i] >= most) return refuse_row(call, in, out->rows[i], err);
    return LS_OK;
}

static ls_status give_rows(ls_rpc_server *call, ls_slice *slice, size_t part, size_t first,
                           ls_slice_write wanted, ls_error *err)
{
    enum { AHEAD = 16 };
    const size_t size = slice->shape.columns * sizeof(float);
    if (wanted.count > (LS_LONGEST_REQUEST - call->reply->bytes.size) / size)
        return ls_fail(
            err, LS_UNSUPPORTED,
            "a step may take at most 1 GiB from one task; lower --batch-size, or use more servers");
    char *to = ls_write_space(call->reply, wanted.count * size);
    if (!to) return ls_fail_memory(err);
    (void)pthread_mutex_lock(&slice->lock);
    for (size_t i = 0; i < wanted.count; i++) {
        if (wanted.rows && i + AHEAD < wanted.count)
            __builtin_prefetch(
                ls_variable_buffer_row(&slice->buffer, part, (size_t)wanted.rows[i + AHEAD]));
        memcpy(to + i * size,
               ls_variable_buffer_row(&slice->buffer, part,
                                      wanted.rows ? (size_t)wanted.rows[i] : first + i),
               size);
    }
    (void)pthread_mutex_unlock(&slice->lock);
    ls_slices_synchronize(service_of(call)->slices);
    return LS_OK;
}

static ls_status get(ls_rpc_server *call, ls_error *err)
{
    entry in;
    size_t part = 0;
    ls_range rows;
    LS_TRY(read_run(call, &in, &part, &rows, err));
    LS_TRY(ls_rpc_check(call, err));
    return give_rows(call, in.slice, part, rows.first,
                     (ls_slice_write){.rows = NULL, .count = rows.count}, err);
}

static ls_status pull(ls_rpc_server *call, ls_error *err)
{
    const bool serving = ls_read_word(&call->request, 1);
    while (call->request.left > 0) {
        entry in;
        ls_slice_write wanted;
        LS_TRY(read_slice(call, &in, err));
        LS_TRY(read_rows(call, &in, &wanted, err));
        LS_TRY(
            give_rows(call, in.slice, serving ? in.slice->shape.serving_part : 0, 0, wanted, err));
    }
    return ls_rpc_check(call, err);
}

static ls_idempotency_key read_idempotency_key(ls_reader *request)
{
    const uint64_t step = ls_read_word(request, INT64_MAX);
    return (ls_idempotency_key){.step = step, .ordinal = ls_read_word(request, INT64_MAX)};
}

static ls_status put(ls_rpc_server *call, ls_error *err)
{
    const ls_idempotency_key idempotency_key = read_idempotency_key(&call->request);
    const bool adds = ls_read_word(&call->request, 1);
    entry in;
    size_t part = 0;
    ls_range rows;
    LS_TRY(read_run(call, &in, &part, &rows, err));
    const float *values =
        ls_read_bytes(&call->request, rows.count * in.variable->columns, sizeof(float));
    LS_TRY(ls_rpc_check(call, err));
    if (!ls_slices_begin_write(service_of(call)->slices, idempotency_key)) return LS_OK;
    (void)pthread_mutex_lock(&in.slice->lock);
    ls_slice_assign(in.slice, part, rows, values, adds);
    (void)pthread_mutex_unlock(&in.slice->lock);
    ls_slices_end_write(service_of(call)->slices, idempotency_key);
    return LS_OK;
}

static ls_status widen_room(ls_shard_service *service, size_t columns, ls_error *err)
{
    if (columns <= service->room_columns) return LS_OK;
    ls_arena_release(&service->arena);
    service->room = ls_row_room_create(columns, &service->arena);
    service->room_columns = service->arena.failed ? 0 : columns;
    return ls_arena_check(&service->arena, err);
}

static void apply(const ls_shard_service *service, const entry *in, const ls_batch *step,
                  float squared_norm, ls_slice_write write)
{
    const ls_optimizer *optimizer = in->variable->optimizer;
    (void)pthread_mutex_lock(&in->slice->lock);
    if (optimizer) {
        const ls_update update =
            ls_update_at(optimizer, step->step, step->learning_rate, squared_norm);
        ls_slice_apply(in->slice, optimizer, &update, write, ls_slices_kernels(service->slices),
                       &service->room);
    } else {
        ls_slice_assign(in->slice, 0, in->slice->buffer.held, write.values, false);
    }
    (void)pthread_mutex_unlock(&in->slice->lock);
}

/* With no step, it only checks them. */
static ls_status walk_writes(ls_rpc_server *call, const ls_batch *step, ls_error *err)
{
    while (call->request.left > 0) {
        entry in;
        ls_slice_write write;
        LS_TRY(read_slice(call, &in, err));
        const float *squared_norm = ls_read_bytes(&call->request, 1, sizeof(float));
        LS_TRY(read_rows(call, &in, &write, err));
        write.values =
            ls_read_bytes(&call->request, write.count * in.variable->columns, sizeof(float));
        if (!write.values || !in.variable->written) return ls_fail_malformed(err, call->client);
        LS_TRY(widen_room(service_of(call), in.variable->columns, err));
        if (step) apply(service_of(call), &in, step, *squared_norm, write);
    }
    return ls_rpc_check(call, err);
}

static ls_status push(ls_rpc_server *call, ls_error *err)
{
    const ls_idempotency_key idempotency_key = read_idempotency_key(&call->request);
    ls_batch step = {.step = ls_read_word(&call->request, UINT64_MAX)};
    double rate = 0;
    if (ls_read_word(&call->request, 1)) step.learning_rate = &rate;
    const uint64_t bits = ls_read_word(&call->request, UINT64_MAX);
    memcpy(&rate, &bits, sizeof rate);
    const ls_reader writes = call->request;
    LS_TRY(walk_writes(call, NULL, err));
    if (!ls_slices_begin_write(service_of(call)->slices, idempotency_key)) return LS_OK;
    call->request = writes;
    const ls_status status = walk_writes(call, &step, err);
    ls_slices_end_write(service_of(call)->slices, idempotency_key);
    return status;
}

static ls_status settle(ls_rpc_server *call, ls_error *err)
{
    ls_write_word(call->reply, service_of(call)->asked_to_stop && *service_of(call)->asked_to_stop);
    return ls_rpc_check(call, err);
}

static ls_status attach(ls_rpc_server *call, ls_error *err)
{
    const ls_text name = ls_read_text(&call->request);
    LS_TRY(ls_rpc_check(call, err));
    const ls_sliced_variable *found = ls_slices_await(service_of(call)->slices, name);
    if (!found)
        return ls_fail(err, LS_NOT_FOUND,
                       "the chief made no variable '%.*s'; every worker must build the same model",
                       LS_QUOTED(name));
    const ls_slicing *slicing = &found->slicing;
    const uint64_t facts[] = {
        found->number,       slicing->partition.rows,  found->columns,
        found->part_count,   slicing->partition.count, slicing->partition.by_mod,
        slicing->first_owner};
    ls_write_bytes(call->reply, facts, sizeof facts);
    return LS_OK;
}

static ls_status add_listed(ls_rpc_server *call, const ls_graph *graph, const json_t *list,
                            ls_arena *arena, ls_error *err)
{
    ls_slicing *wanted = LS_NEW(arena, ls_slicing, json_array_size(list));
    if (!wanted) return ls_fail_memory(err);
    for (size_t i = 0; i < json_array_size(list); i++) {
        int rows = 0, count = 0, by_mod = 0, first = 0;
        if (json_unpack(json_array_get(list, i), "[siibi]", &wanted[i].name, &rows, &count, &by_mod,
                        &first) != 0 ||
            count < 1 || count > rows || count > LS_MOST_SLICES || first < 0)
            return ls_fail_malformed(err, call->client);
        wanted[i].partition =
            (ls_partition){.rows = (size_t)rows, .count = (size_t)count, .by_mod = by_mod};
        wanted[i].first_owner = (size_t)first;
    }
    return ls_slices_add(service_of(call)->slices, graph, wanted, json_array_size(list), err);
}

static ls_status add(ls_rpc_server *call, ls_error *err)
{
    json_t *description = ls_read_json(&call->request), *list = ls_read_json(&call->request);
    ls_graph *graph = NULL;
    ls_arena arena = {0};
    ls_status status = ls_rpc_check(call, err);
    if (status == LS_OK) status = ls_graph_parse(description, &graph, err);
    if (status == LS_OK) status = add_listed(call, graph, list, &arena, err);
    ls_arena_release(&arena);
    ls_graph_destroy(graph);
    json_decref(description);
    json_decref(list);
    return status;
}

static ls_status initialize(ls_rpc_server *call, ls_error *err)
{
    const uint64_t seed = ls_read_word(&call->request, UINT64_MAX);
    ls_pool *pool = NULL;
    LS_TRY(ls_rpc_check(call, err));
    LS_TRY(ls_pool_create(service_of(call)->threads, &pool, err));
    ls_slices_initialize(service_of(call)->slices, seed, pool);
    ls_pool_destroy(pool);
    return LS_OK;
}

static ls_status publish(ls_rpc_server *call, ls_error *err)
{
    LS_TRY(ls_rpc_check(call, err));
    ls_slices_publish(service_of(call)->slices, false);
    return LS_OK;
}

static ls_status end(ls_rpc_server *call, ls_error *err)
{
    service_of(call)->lingers = ls_read_word(&call->request, 1);
    LS_TRY(ls_rpc_check(call, err));
    call->ended = true;
    return LS_OK;
}

ls_shard_service ls_shard_service_of(ls_slices *slices, ls_request_kind last_allowed)
{
    static ls_rpc_handler *const handlers[] = {
        [LS_REQUEST_GET] = get,         [LS_REQUEST_PULL] = pull,
        [LS_REQUEST_PUT] = put,         [LS_REQUEST_PUSH] = push,
        [LS_REQUEST_SETTLE] = settle,   [LS_REQUEST_ATTACH] = attach,
        [LS_REQUEST_ADD] = add,         [LS_REQUEST_INITIALIZE] = initialize,
        [LS_REQUEST_PUBLISH] = publish, [LS_REQUEST_END] = end};
    const ls_rpc_server rpc = {.handlers = handlers,
                               .last_kind = last_allowed,
                               .longest = LS_LONGEST_REQUEST,
                               .name = ls_slices_owner(slices)};
    return (ls_shard_service){.rpc = rpc, .slices = slices};
}

ls_status ls_shard_service_run(ls_shard_service *service, ls_connection *conn, ls_error *err)
{
    const ls_status status = ls_rpc_serve(&service->rpc, conn, err);
    ls_arena_release(&service->arena);
    return status;
}
