#include "comm/connection/key_store.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/dictionary.h"
#include "base/numbers.h"
#include "comm/connection/threads.h"

/* A request has its kind, a key and a value. The reply has an outcome and a value. */
typedef enum request_kind { PUT, GET, GOODBYE } request_kind;
enum { LONGEST_MESSAGE = 1 << 28 };

struct ls_keys {
    pthread_mutex_t lock;
    double timeout;
    ls_connection *to_leader; /* NULL on the first task, which has the rest */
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

/* A value that is found lasts as long as the store. */
static ls_status use_here(ls_keys *keys, request_kind kind, ls_text key, ls_text *value,
                          ls_error *err)
{
    (void)pthread_mutex_lock(&keys->lock);
    const ls_status status =
        kind == PUT ? put_here(keys, key, *value, err) : get_here(keys, key, value, err);
    (void)pthread_mutex_unlock(&keys->lock);
    return status;
}

static ls_status answer(ls_keys *keys, ls_connection *conn, ls_buffer *message, bool *has_left,
                        ls_error *err)
{
    LS_TRY(ls_connection_receive(conn, LONGEST_MESSAGE, message, err));
    ls_reader request = ls_reader_of(message);
    const request_kind kind = (request_kind)ls_read_word(&request, GOODBYE);
    const ls_text key = ls_read_text(&request);
    ls_text value = ls_read_text(&request);
    LS_TRY(ls_reader_finish(&request, ls_connection_peer(conn), err));
    *has_left = kind == GOODBYE;
    ls_error why;
    const bool failed = !*has_left && use_here(keys, kind, key, &value, &why) != LS_OK;
    ls_writer reply = {0};
    ls_write_outcome(&reply, failed ? &why : NULL);
    if (!failed) ls_write_text(&reply, kind == GET ? value : ls_text_of(""));
    const ls_status status = ls_connection_send_written(conn, &reply, err);
    ls_buffer_release(&reply.bytes);
    return status;
}

static void serve_peer(void *context, ls_connection *conn)
{
    ls_keys *keys = context;
    ls_buffer message = {0};
    ls_error why = {0};
    bool has_left = false;
    while (why.status == LS_OK && !has_left)
        why.status = answer(keys, conn, &message, &has_left, &why);
    ls_buffer_release(&message);
    (void)pthread_mutex_lock(&keys->lock);
    if (!has_left && keys->loss.status == LS_OK) keys->loss = why;
    (void)pthread_mutex_unlock(&keys->lock);
}

static ls_status converse(ls_connection *to_leader, ls_writer *message, ls_buffer *found,
                          ls_error *err)
{
    LS_TRY(ls_connection_send_written(to_leader, message, err));
    LS_TRY(ls_connection_receive(to_leader, LONGEST_MESSAGE, &message->bytes, err));
    ls_reader reply = ls_reader_of(&message->bytes);
    ls_error outcome;
    if (ls_read_outcome(&reply, &outcome) != LS_OK) return ls_error_pass(err, &outcome);
    const ls_text value = ls_read_text(&reply);
    LS_TRY(ls_reader_finish(&reply, ls_connection_peer(to_leader), err));
    return !found || ls_buffer_append(found, value.bytes, value.length) ? LS_OK
                                                                        : ls_fail_memory(err);
}

static ls_status use(ls_keys *keys, request_kind kind, ls_text key, ls_text value, ls_buffer *found,
                     ls_error *err)
{
    if (!keys->to_leader) {
        LS_TRY(use_here(keys, kind, key, &value, err));
        return !found || ls_buffer_append(found, value.bytes, value.length) ? LS_OK
                                                                            : ls_fail_memory(err);
    }
    ls_writer message = {0};
    ls_write_word(&message, kind);
    ls_write_text(&message, key);
    ls_write_text(&message, value);
    (void)pthread_mutex_lock(&keys->lock);
    const ls_status status = converse(keys->to_leader, &message, found, err);
    (void)pthread_mutex_unlock(&keys->lock);
    ls_buffer_release(&message.bytes);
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
    if (keys->to_leader) return ls_connection_check(keys->to_leader, err);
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
    if (rank > 0) return ls_endpoint_dial(endpoint, first, LS_KEYS_SERVICE, &keys->to_leader, err);
    for (size_t come = 1; come < count; come++) {
        ls_connection *conn = NULL;
        LS_TRY(ls_endpoint_accept(endpoint, LS_KEYS_SERVICE, timeout, &conn, err));
        if (!conn)
            return ls_fail(
                err, LS_IO_ERROR,
                "only %zu of %zu tasks came to connect their accelerators; give every task "
                "the same options",
                come, count);
        LS_TRY(ls_conn_threads_add(&keys->others, conn, serve_peer, keys, err));
    }
    return LS_OK;
}

void ls_keys_close(ls_keys *keys, const ls_error *why)
{
    if (!keys) return;
    if (keys->to_leader && !why)
        (void)use(keys, GOODBYE, ls_text_of(""), ls_text_of(""), NULL, NULL);
    ls_connection_close(keys->to_leader, why);
    ls_conn_threads_stop(&keys->others, why ? 0 : keys->timeout, why);
    ls_dictionary_release(&keys->names);
    ls_buffer_release(&keys->values);
    ls_arena_release(&keys->arena);
    free(keys);
}
