/* The requests of an async worker to a chief with parameter servers. Every reply starts with a word
 * that says whether the job is over. If so, the chief's report follows as JSON in place of the
 * results. That reply may come ahead of its request. */
#ifndef LS_DISTRIBUTE_PS_PROTOCOL_H
#define LS_DISTRIBUTE_PS_PROTOCOL_H

#include "comm/connection/rpc.h"
#include "distribute/ps/lease_table.h"

/* They come in this order, and only the last is repeated. */
typedef enum ls_work_request {
    LS_WORK_HELLO,  /* an activity such as "train", the count of servers → the job's number */
    LS_WORK_CONFIG, /* once it has connected to the servers: → the job config, as JSON */
    LS_WORK_RENEW   /* steps done, their results, a claim → the first step and the count */
} ls_work_request;

/* A run of steps for one worker. Starts as {0}. */
typedef struct ls_lease {
    ls_range steps;
    size_t done;       /* fewer only where the input ended */
    ls_buffer results; /* of one size, for each that is done */
} ls_lease;

enum { LS_LONGEST_WORK_MESSAGE = 1 << 28 };

#endif
