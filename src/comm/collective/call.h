/* The inside of a communicator, and the frame of every collective call.
 *
 * Each task tells the next rank which call it is making, and checks the rank before it. Any
 * difference within the communicator lies between two such neighbours, so one small message a task
 * finds it even when the calls themselves would only wait for each other. The calls' own messages
 * carry a hash of the same facts in their tags, so they are never taken for another call's. */
#ifndef LS_COMM_COLLECTIVE_CALL_H
#define LS_COMM_COLLECTIVE_CALL_H

#include "comm/collective/communicator.h"
#include "comm/transport/transport.h"

typedef enum ls_call_kind {
    LS_CALL_CHECK_ROUTES,
    LS_CALL_BARRIER,
    LS_CALL_BROADCAST,
    LS_CALL_BROADCAST_BUFFER,
    LS_CALL_ALL_GATHER,
    LS_CALL_ALL_TO_ALL,
    LS_CALL_ALL_REDUCE
} ls_call_kind;

typedef struct ls_signature {
    uint64_t kind, root, size;
    uint64_t grains, plan; /* of an all-reduce */
    uint64_t number;
} ls_signature;

typedef struct ls_call {
    ls_comm *comm; /* NULL unless it is open */
    struct ls_call *next;
    ls_signature ours, theirs;
    ls_transfer sending, receiving;
    uint64_t tag;
    double moved_at, looked_at, idle; /* in seconds */
    bool stalled;
    ls_arena orphaned; /* the memory that it lies in, if its owner is gone */
} ls_call;

enum { LS_TRANSFERS_A_PEER = 4 };

struct ls_comm {
    const ls_transport *transport; /* NULL for a communicator of one */
    void *self;
    size_t rank, size;
    const char **names;
    ls_member *members; /* NULL unless it was joined */
    size_t *hosts;      /* ranks with equal numbers share one, which two-level sums use */
    bool crowded;       /* its tasks on this machine outnumber the cores */
    double timeout;
    uint64_t begun, finished, bytes_sent;
    ls_call *open;
    ls_error failure;
    ls_transfer *transfers; /* for the calls that wait, with a length for each rank */
    uint64_t *lengths;
    ls_arena arena;
};

/* Without `members`, the ranks are named by their numbers. It has no transport yet. */
ls_status ls_comm_create(const ls_member *members, size_t count, size_t rank, double timeout,
                         ls_comm **out, ls_error *err);

/* Makes the communicator fail, and reports its first failure, which need not be this one. */
ls_status ls_comm_fail(ls_comm *comm, ls_error *err, ls_status status, const char *format, ...)
    LS_PRINTF(4, 5);
ls_status ls_comm_fail_with(ls_comm *comm, const ls_error *why, ls_error *err);

/* Every task exchanges a message with every other, so that a missing route shows at the start. */
ls_status ls_comm_check_routes(ls_comm *comm, ls_error *err);

/* When any of these fails the call is over, and its transfers are free. */
ls_status ls_call_begin(ls_comm *comm, ls_signature signature, ls_call *call, ls_error *err);
ls_status ls_call_wait(ls_call *call, const ls_transfer *transfers, size_t count, ls_error *err);
ls_status ls_call_end(ls_call *call, ls_error *err);

/* One turn of a wait for `peer`: makes progress, or yields, or sleeps. */
ls_status ls_call_idle(ls_call *call, size_t peer, ls_error *err);

/* `slot` tells apart those of a call's messages that may be posted out of order. */
void ls_call_send(ls_call *call, ls_transfer *transfer, size_t peer, size_t slot, void *bytes,
                  size_t size);
void ls_call_receive(ls_call *call, ls_transfer *transfer, size_t peer, size_t slot, void *bytes,
                     size_t size);

#endif
