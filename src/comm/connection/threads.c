#include "comm/connection/threads.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/math/float_mode.h"
#include "base/os/clock.h"
#include "base/os/thread.h"

/* A peer that is not frozen hears a goodbye well within this. */
static const double parting_seconds = 1;

typedef struct ls_conn_thread {
    struct ls_conn_thread *next;
    ls_connection *conn;
    ls_connection_handler *handler;
    void *context;
    pthread_t thread;
    atomic_bool returned;
} conn_thread;

static void *run(void *argument)
{
    conn_thread *self = argument;
    (void)ls_float_mode_enter();
    ls_thread_stop_preempting();
    self->handler(self->context, self->conn);
    ls_connection_hang_up(self->conn, NULL, parting_seconds);
    self->returned = true;
    return NULL;
}

ls_status ls_conn_threads_add(ls_conn_threads *all, ls_connection *conn,
                              ls_connection_handler *handler, void *context, ls_error *err)
{
    ls_error why = {0};
    conn_thread *added = calloc(1, sizeof *added);
    if (added)
        *added =
            (conn_thread){.next = all->first, .conn = conn, .handler = handler, .context = context};
    why.status = added ? ls_thread_start(&added->thread, run, added, &why) : ls_fail_memory(&why);
    if (why.status == LS_OK) {
        all->first = added;
        return LS_OK;
    }
    ls_connection_close(conn, &why);
    free(added);
    return ls_error_pass(err, &why);
}

static void clear_away(conn_thread **place)
{
    conn_thread *gone = *place;
    *place = gone->next;
    (void)pthread_join(gone->thread, NULL);
    ls_connection_close(gone->conn, NULL);
    free(gone);
}

bool ls_conn_threads_busy(ls_conn_threads *all)
{
    for (conn_thread **place = &all->first; *place;) {
        if ((*place)->returned)
            clear_away(place);
        else
            place = &(*place)->next;
    }
    return all->first != NULL;
}

ls_status ls_conn_threads_accept(ls_conn_threads *all, ls_endpoint *endpoint, const char *service,
                                 double seconds, ls_connection_handler *handler, void *context,
                                 ls_error *err)
{
    ls_connection *conn = NULL;
    LS_TRY(ls_endpoint_accept(endpoint, service, seconds, &conn, err));
    (void)ls_conn_threads_busy(all);
    return conn ? ls_conn_threads_add(all, conn, handler, context, err) : LS_NOT_FOUND;
}

void ls_conn_threads_stop(ls_conn_threads *all, double seconds, const ls_error *why)
{
    for (const double end = ls_now() + seconds; ls_conn_threads_busy(all) && ls_now() < end;)
        ls_nap();
    const double end = ls_now() + parting_seconds;
    for (const conn_thread *each = all->first; each; each = each->next)
        ls_connection_hang_up(each->conn, why, end - ls_now());
    while (all->first)
        clear_away(&all->first);
}
