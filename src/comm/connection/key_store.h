/* A store of keys and values that a job's tasks share. The first task holds it. Threads may put and
 * get at once. */
#ifndef LS_COMM_CONNECTION_KEY_STORE_H
#define LS_COMM_CONNECTION_KEY_STORE_H

#include "comm/connection/connection.h"

typedef struct ls_keys ls_keys;

/* Every task calls it, and the first has offered LS_KEYS_SERVICE. Close it after a failure too. */
ls_status ls_keys_open(ls_endpoint *endpoint, const ls_member *first, size_t rank, size_t count,
                       double timeout, ls_keys **out, ls_error *err);

/* `why`, unless NULL, fails the others' calls. Without one, the first task waits for them. */
void ls_keys_close(ls_keys *keys, const ls_error *why);

ls_status ls_keys_put(ls_keys *keys, ls_text key, ls_text value, ls_error *err);

/* Appends the value, or gives LS_NOT_FOUND at once. */
ls_status ls_keys_get(ls_keys *keys, ls_text key, ls_buffer *value, ls_error *err);

/* Fails if a task has been lost. */
ls_status ls_keys_check(ls_keys *keys, ls_error *err);

#endif
