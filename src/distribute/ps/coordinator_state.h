/* The inside of a dispatch, which one lock guards. */
#ifndef LS_DISTRIBUTE_PS_COORDINATOR_STATE_H
#define LS_DISTRIBUTE_PS_COORDINATOR_STATE_H

#include "comm/connection/threads.h"
#include "distribute/ps/coordinator.h"

typedef struct ls_worker_record {
    bool seen;
    uint64_t steps;
} ls_worker_record;

struct ls_dispatch {
    const ls_placement *placement;
    ls_node *node;
    const char *purpose;
    uint64_t job;
    pthread_t doorman;
    bool has_doorman;
    atomic_bool closing;
    ls_attendants attendants; /* the doorman's, while it runs */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    ls_ledger ledger;
    ls_worker_record *workers; /* by rank */
    size_t waiting;            /* followers, for steps */
    bool chief_was_last;       /* to get any */
    ls_writer briefing;        /* as an order; empty until there is one */
    size_t result_size;
    char *results; /* a ring, as long as the ledger's lead */
    json_t *warnings;

    bool ended; /* and then one of these two says how */
    ls_writer farewell;
    ls_error failure;
    ls_arena arena;
};

void ls_desk_lock(ls_dispatch *desk);
void ls_desk_unlock(ls_dispatch *desk);

/* These need the lock. The first waits for a change, but not for long. */
void ls_desk_wait(ls_dispatch *desk);
void ls_desk_settle(ls_dispatch *desk, size_t rank, ls_range steps, size_t done,
                    const char *results);
ls_range ls_desk_lend(ls_dispatch *desk, const void *borrower, ls_claim claim);

/* An ls_attend, in attend.c. */
void ls_desk_attend(void *context, ls_link *link);

#endif
