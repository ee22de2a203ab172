/* What carries a communicator's messages, and how its tasks learn that another has failed or left.
 * Each task has its own `self`, and uses it from one thread at a time. */
#ifndef LS_COMM_TRANSPORT_TRANSPORT_H
#define LS_COMM_TRANSPORT_TRANSPORT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lockstep/status.h"

#define LS_NOBODY SIZE_MAX

enum { LS_TAG_BITS = 47, LS_MOST_TASKS = 1 << 16 };

/* One message, sent or received. Those with one peer and one tag pair up in order, and their sizes
 * must agree. The transport owns it and its bytes until it is done. */
typedef struct ls_transfer {
    size_t peer;
    uint64_t tag;
    void *bytes;
    size_t size;
    bool sending;
    atomic_bool done;

    struct ls_transfer *next, **back; /* the transport's, as are these: */
    void *owner, *request;
    size_t mark;
} ls_transfer;

typedef struct ls_transport {
    /* Neither waits, and `check` reports what goes wrong. Progress is true if anything moved. */
    void (*post)(void *self, ls_transfer *transfer);
    bool (*progress)(void *self);

    /* Returns early if there may be progress to make, or news. */
    void (*sleep)(void *self, double seconds);

    /* Fails if the communicator has, or if a peer left before call number `calls`. */
    ls_status (*check)(void *self, uint64_t calls, ls_error *err);

    /* Nothing has moved for the timeout, while waiting for `peer`. LS_NOBODY takes that back. */
    void (*stalled)(void *self, size_t peer);

    /* This task has completed so many calls. */
    void (*finished)(void *self, uint64_t calls);

    /* Offers a failure to the communicator, and replaces it by the first that any task had. No
     * transfer is touched afterwards. */
    void (*fail)(void *self, ls_error *failure);

    /* Frees `self`. */
    void (*leave)(void *self, uint64_t calls);
} ls_transport;

/* The transfers that a transport holds, in the order of posting. Starts as {0}. */
typedef struct ls_transfer_list {
    ls_transfer *first, **end;
} ls_transfer_list;

void ls_transfer_list_add(ls_transfer_list *list, ls_transfer *transfer);
void ls_transfer_list_remove(ls_transfer_list *list, ls_transfer *transfer);

/* Failures that read the same on every transport. */
ls_status ls_fail_left(ls_error *err, const char *leaver);
ls_status ls_fail_size(ls_error *err, const char *sender, const char *receiver, size_t expected);

#endif
