/* The protocol between a chief with parameter servers and the other workers, which are
 * asynchronous.
 *
 * A worker calls with its activity, such as "train", and is told the job's number. Once it has
 * connected to the servers it sends an empty message, and gets the job config. From then on it
 * reports on its last lease and claims the next. Each message of the chief starts with an ls_order.
 */
#ifndef LS_DISTRIBUTE_PS_PROTOCOL_H
#define LS_DISTRIBUTE_PS_PROTOCOL_H

#include "base/wire.h"
#include "distribute/ps/lease_table.h"

typedef enum ls_order {
    LS_ORDER_WELCOME,    /* the job's number */
    LS_ORDER_JOB_CONFIG, /* JSON */
    LS_ORDER_STEPS,   /* the first and their count; none if all that it would take are finished */
    LS_ORDER_SHUTDOWN /* JSON; it may come at any time */
} ls_order;

/* A run of steps for one worker. Starts as {0}. */
typedef struct ls_lease {
    ls_range steps;
    size_t done;       /* fewer only where the input ended */
    ls_buffer results; /* of one size, for each that is done */
} ls_lease;

enum { LS_LONGEST_ORDER = 1 << 28 };

#endif
