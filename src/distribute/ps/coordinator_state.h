/* The state of a coordinator, which one lock guards. */
#ifndef LS_DISTRIBUTE_PS_COORDINATOR_STATE_H
#define LS_DISTRIBUTE_PS_COORDINATOR_STATE_H

#include "comm/connection/threads.h"
#include "distribute/ps/coordinator.h"

typedef struct ls_worker_record {
    bool seen;
    uint64_t steps;
} ls_worker_record;

struct ls_coordinator {
    const ls_placement *placement;
    ls_endpoint *endpoint;
    const char *activity;
    uint64_t job;
    pthread_t accept_thread;
    bool has_accept_thread;
    atomic_bool closing;
    ls_conn_threads conn_threads; /* the accept thread's, while it runs */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    ls_lease_table leases;
    ls_worker_record *workers; /* by rank */
    size_t waiting;            /* async workers, for steps */
    bool chief_was_last;       /* to get any */
    ls_writer job_config;      /* as an order; empty until there is one */
    size_t result_size;
    char *results; /* a ring, as long as the lease table's lead */
    json_t *warnings;

    bool ended; /* and then one of these two says how */
    ls_writer final_report;
    ls_error failure;
    ls_arena arena;
};

void ls_coordinator_lock(ls_coordinator *coordinator);
void ls_coordinator_unlock(ls_coordinator *coordinator);

/* These need the lock. The first waits for a change, but not for long. */
void ls_coordinator_wait(ls_coordinator *coordinator);
void ls_coordinator_record_results(ls_coordinator *coordinator, size_t rank, ls_range steps,
                                   size_t done, const char *results);
ls_range ls_coordinator_grant_locked(ls_coordinator *coordinator, const void *lessee,
                                     ls_claim claim);

/* An ls_connection_handler, in serve_worker.c. */
void ls_coordinator_serve_worker(void *context, ls_connection *conn);

#endif
