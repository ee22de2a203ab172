#include "distribute/shards/service.h"

#include "backend/program.h"
#include "distribute/placement/partitioner.h"
#include "distribute/shards/slice_update.h"
#include "graph/describe.h"

typedef struct exchange {
    ls_shard_service *service;
    ls_reader request;
    ls_writer *reply;
} exchange;

/* The part of a request that is about one slice. */
typedef struct entry {
    const ls_sliced_variable *variable;
    ls_slice *slice;
    size_t number;
} entry;

static ls_status finish(const exchange *call, ls_error *err)
{
    return ls_reader_finish(&call->request, call->service->client, err);
}

static ls_status read_slice(exchange *call, entry *out, ls_error *err)
{
    const size_t number = ls_read_word(&call->request, SIZE_MAX),
                 slice = ls_read_word(&call->request, SIZE_MAX);
    if (call->request.failed) return ls_fail_malformed(err, call->service->client);
    const ls_sliced_variable *variable = ls_slices_find(call->service->slices, number);
    *out = (entry){.variable = variable,
                   .slice = variable && slice < variable->slicing.partition.count
                                ? variable->slices[slice]
                                : NULL,
                   .number = slice};
    if (out->slice) return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "%s asked for slice %zu of variable %zu, which is not here",
                   call->service->client, slice, number);
}

static ls_status refuse_row(const exchange *call, const entry *in, int64_t row, ls_error *err)
{
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "%s named row %" PRId64 " in slice %zu of '%s', which has %zu rows",
                   call->service->client, row, in->number, in->variable->slicing.name,
                   in->slice->shape.rows);
}

static ls_status read_run(exchange *call, entry *in, size_t *part, ls_range *rows, ls_error *err)
{
    LS_TRY(read_slice(call, in, err));
    *part = ls_read_word(&call->request, in->variable->part_count - 1);
    rows->first = ls_read_word(&call->request, INT32_MAX);
    rows->count =
        ls_read_word(&call->request, LS_LONGEST_REQUEST / sizeof(float) / in->variable->columns);
    const size_t end = rows->first + rows->count;
    return end <= in->slice->shape.rows ? LS_OK : refuse_row(call, in, (int64_t)end - 1, err);
}

static ls_status read_rows(exchange *call, const entry *in, ls_slice_write *out, ls_error *err)
{
    const size_t most = in->slice->shape.rows;
    *out = (ls_slice_write){.rows = NULL, .count = ls_read_word(&call->request, INT32_MAX)};
    if (!in->variable->dense)
        out->rows = ls_read_bytes(&call->request, out->count, sizeof *out->rows);
    if (call->request.failed || (in->variable->dense && out->count != most))
        return ls_fail_malformed(err, call->service->client);
    for (size_t i = 0; out->rows && i < out->count; i++)
        if ((size_t)out->rows[i] >= most) return refuse_row(call, in, out->rows[i], err);
    return LS_OK;
}

static ls_status give_rows(const exchange *call, ls_slice *slice, size_t part, size_t first,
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
    return LS_OK;
}

static ls_status get(exchange *call, ls_error *err)
{
    entry in;
    size_t part = 0;
    ls_range rows;
    LS_TRY(read_run(call, &in, &part, &rows, err));
    LS_TRY(finish(call, err));
    return give_rows(call, in.slice, part, rows.first,
                     (ls_slice_write){.rows = NULL, .count = rows.count}, err);
}

static ls_status pull(exchange *call, ls_error *err)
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
    return finish(call, err);
}

static ls_idempotency_key read_idempotency_key(ls_reader *request)
{
    const uint64_t step = ls_read_word(request, INT64_MAX);
    return (ls_idempotency_key){.step = step, .ordinal = ls_read_word(request, INT64_MAX)};
}

static ls_status put(exchange *call, ls_error *err)
{
    const ls_idempotency_key idempotency_key = read_idempotency_key(&call->request);
    const bool adds = ls_read_word(&call->request, 1);
    entry in;
    size_t part = 0;
    ls_range rows;
    LS_TRY(read_run(call, &in, &part, &rows, err));
    const float *values =
        ls_read_bytes(&call->request, rows.count * in.variable->columns, sizeof(float));
    LS_TRY(finish(call, err));
    if (!ls_slices_begin_write(call->service->slices, idempotency_key)) return LS_OK;
    (void)pthread_mutex_lock(&in.slice->lock);
    ls_slice_assign(in.slice, part, rows, values, adds);
    (void)pthread_mutex_unlock(&in.slice->lock);
    ls_slices_end_write(call->service->slices, idempotency_key);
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
static ls_status walk_writes(exchange call, const ls_batch *step, ls_error *err)
{
    while (call.request.left > 0) {
        entry in;
        ls_slice_write write;
        LS_TRY(read_slice(&call, &in, err));
        const float *squared_norm = ls_read_bytes(&call.request, 1, sizeof(float));
        LS_TRY(read_rows(&call, &in, &write, err));
        write.values =
            ls_read_bytes(&call.request, write.count * in.variable->columns, sizeof(float));
        if (!write.values || !in.variable->written)
            return ls_fail_malformed(err, call.service->client);
        LS_TRY(widen_room(call.service, in.variable->columns, err));
        if (step) apply(call.service, &in, step, *squared_norm, write);
    }
    return finish(&call, err);
}

static ls_status push(exchange *call, ls_error *err)
{
    const ls_idempotency_key idempotency_key = read_idempotency_key(&call->request);
    ls_batch step = {.step = ls_read_word(&call->request, UINT64_MAX)};
    double rate = 0;
    if (ls_read_word(&call->request, 1)) step.learning_rate = &rate;
    const uint64_t bits = ls_read_word(&call->request, UINT64_MAX);
    memcpy(&rate, &bits, sizeof rate);
    LS_TRY(walk_writes(*call, NULL, err));
    if (!ls_slices_begin_write(call->service->slices, idempotency_key)) return LS_OK;
    const ls_status status = walk_writes(*call, &step, err);
    ls_slices_end_write(call->service->slices, idempotency_key);
    return status;
}

static ls_status settle(exchange *call, ls_error *err)
{
    ls_write_word(call->reply, call->service->stopping && *call->service->stopping);
    return finish(call, err);
}

static ls_status attach(exchange *call, ls_error *err)
{
    const ls_text name = ls_read_text(&call->request);
    LS_TRY(finish(call, err));
    const ls_sliced_variable *found = ls_slices_await(call->service->slices, name);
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

static ls_status add_listed(const exchange *call, const ls_graph *graph, const json_t *list,
                            ls_arena *arena, ls_error *err)
{
    ls_slicing *wanted = LS_NEW(arena, ls_slicing, json_array_size(list));
    if (!wanted) return ls_fail_memory(err);
    for (size_t i = 0; i < json_array_size(list); i++) {
        int rows = 0, count = 0, by_mod = 0, first = 0;
        if (json_unpack(json_array_get(list, i), "[siibi]", &wanted[i].name, &rows, &count, &by_mod,
                        &first) != 0 ||
            count < 1 || count > rows || count > LS_MOST_SLICES || first < 0)
            return ls_fail_malformed(err, call->service->client);
        wanted[i].partition =
            (ls_partition){.rows = (size_t)rows, .count = (size_t)count, .by_mod = by_mod};
        wanted[i].first_owner = (size_t)first;
    }
    return ls_slices_add(call->service->slices, graph, wanted, json_array_size(list), err);
}

static ls_status add(exchange *call, ls_error *err)
{
    json_t *description = ls_read_json(&call->request), *list = ls_read_json(&call->request);
    ls_graph *graph = NULL;
    ls_arena arena = {0};
    ls_status status = finish(call, err);
    if (status == LS_OK) status = ls_graph_parse(description, &graph, err);
    if (status == LS_OK) status = add_listed(call, graph, list, &arena, err);
    ls_arena_release(&arena);
    ls_graph_destroy(graph);
    json_decref(description);
    json_decref(list);
    return status;
}

static ls_status initialize(exchange *call, ls_error *err)
{
    const uint64_t seed = ls_read_word(&call->request, UINT64_MAX);
    ls_pool *pool = NULL;
    LS_TRY(finish(call, err));
    LS_TRY(ls_pool_create(call->service->threads, &pool, err));
    ls_slices_initialize(call->service->slices, seed, pool);
    ls_pool_destroy(pool);
    return LS_OK;
}

static ls_status publish(exchange *call, ls_error *err)
{
    LS_TRY(finish(call, err));
    ls_slices_publish(call->service->slices, false);
    return LS_OK;
}

static ls_status end(exchange *call, ls_error *err)
{
    call->service->lingers = ls_read_word(&call->request, 1);
    LS_TRY(finish(call, err));
    call->service->ended = true;
    return LS_OK;
}

void ls_shard_service_answer(ls_shard_service *service, const ls_buffer *request, ls_writer *reply)
{
    static ls_status (*const handlers[])(exchange *, ls_error *) = {
        [LS_REQUEST_GET] = get,         [LS_REQUEST_PULL] = pull,
        [LS_REQUEST_PUT] = put,         [LS_REQUEST_PUSH] = push,
        [LS_REQUEST_SETTLE] = settle,   [LS_REQUEST_ATTACH] = attach,
        [LS_REQUEST_ADD] = add,         [LS_REQUEST_INITIALIZE] = initialize,
        [LS_REQUEST_PUBLISH] = publish, [LS_REQUEST_END] = end};
    exchange call = {.service = service, .request = ls_reader_of(request), .reply = reply};
    const uint64_t kind = ls_read_word(&call.request, service->last_allowed);
    ls_error why;
    ls_writer_clear(reply);
    ls_write_outcome(reply, NULL);
    why.status = call.request.failed ? ls_fail_malformed(&why, service->client)
                                     : handlers[kind](&call, &why);
    ls_slices_synchronize(service->slices);
    if (why.status == LS_OK) return;
    ls_writer_clear(reply);
    ls_write_outcome(reply, &why);
}

ls_status ls_shard_service_run(ls_shard_service *service, ls_connection *conn, ls_error *err)
{
    ls_buffer request = {0};
    ls_writer reply = {0};
    ls_status status = LS_OK;
    while (!service->ended && status == LS_OK &&
           (status = ls_connection_receive(conn, LS_LONGEST_REQUEST, &request, err)) == LS_OK) {
        ls_shard_service_answer(service, &request, &reply);
        status = ls_connection_send_written(conn, &reply, err);
    }
    ls_buffer_release(&request);
    ls_buffer_release(&reply.bytes);
    ls_arena_release(&service->arena);
    return status;
}
