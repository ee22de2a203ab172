#include "base/os/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct loop {
    ls_parallel_body *body;
    void *context;
    atomic_size_t next, end; /* a failure moves the end to its own turn */
    pthread_mutex_t lock;
    ls_error failure;
} loop;

static void take_turns(void *context, size_t thread)
{
    (void)thread;
    loop *all = context;
    for (size_t turn = 0; (turn = all->next++) < all->end;) {
        ls_error why;
        if (all->body(all->context, turn, &why) == LS_OK) continue;
        (void)pthread_mutex_lock(&all->lock);
        if (turn < all->end) {
            all->end = turn;
            all->failure = why;
        }
        (void)pthread_mutex_unlock(&all->lock);
    }
}

ls_status ls_pool_for(ls_pool *pool, ls_range turns, ls_parallel_body *body, void *context,
                      ls_error *err)
{
    loop all = {.body = body,
                .context = context,
                .next = turns.first,
                .end = turns.first + turns.count,
                .lock = PTHREAD_MUTEX_INITIALIZER};
    if (pool)
        ls_pool_run(pool, take_turns, &all);
    else
        take_turns(&all, 0);
    return ls_error_pass(err, &all.failure);
}

ls_status ls_parallel_for(size_t threads, ls_range turns, ls_parallel_body *body, void *context,
                          ls_error *err)
{
    ls_pool *pool = NULL;
    if (threads > 1 && turns.count > 1)
        LS_TRY(ls_pool_create(ls_min(threads, turns.count), &pool, err));
    const ls_status status = ls_pool_for(pool, turns, body, context, err);
    ls_pool_destroy(pool);
    return status;
}
