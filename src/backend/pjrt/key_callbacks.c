/* The key-value store that a plugin's hosts meet through, as PJRT's callbacks. */
#include <pthread.h>
#include <stdlib.h>

#include "backend/pjrt/client.h"
#include "backend/pjrt/plugin.h"
#include "base/os/clock.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ls_keys *current_store;

void ls_clients_use_keys(ls_keys *keys)
{
    (void)pthread_mutex_lock(&lock);
    current_store = keys;
    (void)pthread_mutex_unlock(&lock);
}

void ls_clients_take_keys_back(const ls_keys *keys)
{
    (void)pthread_mutex_lock(&lock);
    if (current_store == keys) current_store = NULL;
    (void)pthread_mutex_unlock(&lock);
}

/* Puts `value` or, if that is NULL, fills `found`. */
static ls_status use_store(ls_text key, const ls_text *value, ls_buffer *found, ls_error *why)
{
    (void)pthread_mutex_lock(&lock);
    const ls_status status = !current_store
                                 ? ls_fail(why, LS_IO_ERROR, "this task has left its job")
                             : value ? ls_keys_put(current_store, key, *value, why)
                                     : ls_keys_get(current_store, key, found, why);
    (void)pthread_mutex_unlock(&lock);
    return status;
}

static PJRT_Error *to_pjrt_error(PJRT_CallbackError *make, ls_status status,
                                 PJRT_Error_Code if_absent, const ls_error *why)
{
    if (status == LS_OK) return NULL;
    return (*make)(status == LS_NOT_FOUND ? if_absent : PJRT_Error_Code_UNAVAILABLE, why->message,
                   strlen(why->message));
}

static void free_value(char *value)
{
    free(value);
}

static PJRT_Error *put(PJRT_KeyValuePutCallback_Args *args)
{
    ls_error why;
    const ls_status status = use_store((ls_text){args->key, args->key_size},
                                       &(ls_text){args->value, args->value_size}, NULL, &why);
    return to_pjrt_error(args->callback_error, status, PJRT_Error_Code_INTERNAL, &why);
}

/* It asks again and again, so that the plugin's other threads can put meanwhile. */
static PJRT_Error *get(PJRT_KeyValueGetCallback_Args *args)
{
    const double deadline = ls_now() + 1e-3 * args->timeout_in_ms;
    const ls_text key = {args->key, args->key_size};
    ls_buffer found = {0};
    ls_error why;
    ls_status status = LS_OK;
    while ((status = use_store(key, NULL, &found, &why)) == LS_NOT_FOUND && ls_now() < deadline)
        ls_nap();
    args->value = found.data;
    args->value_size = found.size;
    args->value_deleter_callback = free_value;
    return to_pjrt_error(args->callback_error, status, PJRT_Error_Code_DEADLINE_EXCEEDED, &why);
}

static PJRT_Error *try_get(PJRT_KeyValueTryGetCallback_Args *args)
{
    ls_buffer found = {0};
    ls_error why;
    const ls_status status = use_store((ls_text){args->key, args->key_size}, NULL, &found, &why);
    args->value = found.data;
    args->value_size = found.size;
    args->value_deleter_callback = free_value;
    return to_pjrt_error(args->callback_error, status, PJRT_Error_Code_NOT_FOUND, &why);
}

void ls_offer_key_callbacks(PJRT_Client_Create_Args *args)
{
    args->kv_get_callback = get;
    args->kv_try_get_callback = try_get;
    args->kv_put_callback = put;
}
