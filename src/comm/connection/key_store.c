#include "comm/connection/key_store.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/dictionary.h"
#include "base/numbers.h"
#include "comm/connection/rpc.h"

typedef enum request_kind {
    PUT, /* key, value */
    GET, /* key → the value's bytes */
    GOODBYE
} request_kind;

enum { LONGEST_MESSAGE = 1 << 28 };

struct ls_keys {
    pthread_mutex_t lock;
    double timeout;
    ls_rpc_client leader; /* it has no channel on the first task, which has the rest */
    ls_conn_threads others;
    ls_dictionary names;
    ls_buffer values; /* of ls_text, by name */
    ls_error loss;
    ls_arena arena;
};

static ls_status put_here(ls_keys *keys, ls_text key, ls_text value, ls_error *err)
{
    value.bytes = ls_arena_text(&keys->arena, value.length > 0 ? value.bytes : "", value.length);
    const int32_t number = value.bytes && ls_buffer_reserve(&keys->values, sizeof value)
                               ? ls_dictionary_add(&keys->names, key)
                               : -1;
    if (number < 0) return ls_fail_memory(err);
    ((ls_text *)keys->values.data)[number] = value;
    keys->values.size = ls_max(keys->values.size, ((size_t)number + 1) * sizeof value);
    return LS_OK;
}

static ls_status get_here(const ls_keys *keys, ls_text key, ls_text *value, ls_error *err)
{
    const int32_t number = ls_dictionary_find(&keys->names, key);
    if (number >= 0) {
        *value = ((const ls_text *)keys->values.data)[number];
        return LS_OK;
    }
    LS_TRY(ls_error_pass(err, &keys->loss));
    return ls_fail(err, LS_NOT_FOUND, "no task has put the key '%.*s'", LS_QUOTED(key));
}

typedef struct session {
    ls_rpc_server rpc;
    ls_keys *keys;
} session;

static ls_status put(ls_rpc_server *rpc, ls_error *err)
{
    const ls_text key = ls_read_text(&rpc->request), value = ls_read_text(&rpc->request);
    LS_TRY(ls_rpc_check(rpc, err));
    return ls_keys_put(((session *)rpc)->keys, key, value, err);
}

static ls_status get(ls_rpc_server *rpc, ls_error *err)
{
    const ls_text key = ls_read_text(&rpc->request);
    LS_TRY(ls_rpc_check(rpc, err));
    return ls_keys_get(((session *)rpc)->keys, key, &rpc->reply->bytes, err);
}

static ls_status goodbye(ls_rpc_server *rpc, ls_error *err)
{
    LS_TRY(ls_rpc_check(rpc, err));
    rpc->ended = true;
    return LS_OK;
}

static void serve_peer(void *context, ls_connection *conn)
{
    static ls_rpc_handler *const handlers[] = {[PUT] = put, [GET] = get, [GOODBYE] = goodbye};
    ls_keys *keys = context;
    session self = {.rpc = {.handlers = handlers, .last_kind = GOODBYE, .longest = LONGEST_MESSAGE},
                    .keys = keys};
    ls_error why;
    const bool lost = ls_rpc_serve(&self.rpc, conn, &why) != LS_OK && !self.rpc.ended;
    (void)pthread_mutex_lock(&keys->lock);
    if (lost && keys->loss.status == LS_OK) keys->loss = why;
    (void)pthread_mutex_unlock(&keys->lock);
}

static ls_status use_there(ls_rpc_client *leader, request_kind kind, ls_text key, ls_text *value,
                           ls_error *err)
{
    ls_writer *request = ls_rpc_begin(leader, 0, kind);
    ls_write_text(request, key);
    if (kind == PUT) ls_write_text(request, *value);
    ls_reader *results = ls_rpc_call(leader, 0);
    if (kind == GET) *value = ls_read_rest(results);
    const ls_status status = ls_rpc_finish(leader, 0, err);
    leader->failure.status = LS_OK; /* a key that was not found may yet be put */
    return status;
}

static ls_status use(ls_keys *keys, request_kind kind, ls_text key, ls_text value, ls_buffer *found,
                     ls_error *err)
{
    (void)pthread_mutex_lock(&keys->lock);
    ls_status status = keys->leader.count > 0 ? use_there(&keys->leader, kind, key, &value, err)
                       : kind == PUT          ? put_here(keys, key, value, err)
                                              : get_here(keys, key, &value, err);
    if (status == LS_OK && found && !ls_buffer_append(found, value.bytes, value.length))
        status = ls_fail_memory(err);
    (void)pthread_mutex_unlock(&keys->lock);
    return status;
}

ls_status ls_keys_put(ls_keys *keys, ls_text key, ls_text value, ls_error *err)
{
    return use(keys, PUT, key, value, NULL, err);
}

ls_status ls_keys_get(ls_keys *keys, ls_text key, ls_buffer *value, ls_error *err)
{
    return use(keys, GET, key, ls_text_of(""), value, err);
}

ls_status ls_keys_check(ls_keys *keys, ls_error *err)
{
    if (keys->leader.count > 0) return ls_connection_check(keys->leader.channels->conn, err);
    (void)pthread_mutex_lock(&keys->lock);
    const ls_status status = ls_error_pass(err, &keys->loss);
    (void)pthread_mutex_unlock(&keys->lock);
    return status;
}

ls_status ls_keys_open(ls_endpoint *endpoint, const ls_member *first, size_t rank, size_t count,
                       double timeout, ls_keys **out, ls_error *err)
{
    ls_keys *keys = *out = calloc(1, sizeof *keys);
    if (!keys) return ls_fail_memory(err);
    *keys = (ls_keys){.lock = PTHREAD_MUTEX_INITIALIZER, .timeout = timeout};
    if (rank > 0) {
        LS_TRY(ls_rpc_client_init(&keys->leader, 1, LONGEST_MESSAGE, err));
        return ls_endpoint_dial(endpoint, first, LS_KEYS_SERVICE, &keys->leader.channels->conn,
                                err);
    }
    for (size_t come = 1; come < count; come++) {
        const ls_status status = ls_conn_threads_accept(&keys->others, endpoint, LS_KEYS_SERVICE,
                                                        timeout, serve_peer, keys, err);
        if (status == LS_NOT_FOUND)
            return ls_fail(err, LS_IO_ERROR,
                           "only %zu of %zu tasks came to connect their accelerators; give every "
                           "task the same options",
                           come, count);
        LS_TRY(status);
    }
    return LS_OK;
}

void ls_keys_close(ls_keys *keys, const ls_error *why)
{
    if (!keys) return;
    if (keys->leader.count > 0 && keys->leader.channels->conn && !why) {
        (void)ls_rpc_begin(&keys->leader, 0, GOODBYE);
        (void)ls_rpc_call_all(&keys->leader, NULL);
    }
    ls_rpc_client_release(&keys->leader, why);
    ls_conn_threads_stop(&keys->others, why ? 0 : keys->timeout, why);
    ls_dictionary_release(&keys->names);
    ls_buffer_release(&keys->values);
    ls_arena_release(&keys->arena);
    free(keys);
}
