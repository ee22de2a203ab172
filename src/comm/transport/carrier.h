/* A way for a process's transfers to reach some of its peers. */
#ifndef LS_COMM_TRANSPORT_CARRIER_H
#define LS_COMM_TRANSPORT_CARRIER_H

#include <poll.h>

#include "comm/transport/transport.h"

typedef struct ls_carrier ls_carrier;

/* A carrier's own state starts with it. */
struct ls_carrier {
    /* As in ls_transport. */
    void (*post)(ls_carrier *self, ls_transfer *transfer);
    bool (*progress)(ls_carrier *self);

    /* Adds what a sleep must wake for, at most one for each of its peers. False if it must not
     * sleep now. */
    bool (*watch)(ls_carrier *self, struct pollfd *entries, size_t *count);

    /* It does not wait for its peers, and leaves the transfers that it holds undone. */
    void (*destroy)(ls_carrier *self);

    ls_error trouble; /* the first, after which nothing moves */
};

#endif
