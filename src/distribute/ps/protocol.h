/* What passes between a chief with parameter servers and its followers, the other workers.
 *
 * A follower calls with its purpose, and is told the job's number. Once it has met the servers it
 * sends an empty message, and is briefed. From then on it reports on its last errand and claims the
 * next. Each message of the chief starts with an ls_order. */
#ifndef LS_DISTRIBUTE_PS_PROTOCOL_H
#define LS_DISTRIBUTE_PS_PROTOCOL_H

#include "base/wire.h"
#include "distribute/ps/lease_table.h"

typedef enum ls_order {
    LS_ORDER_WELCOME,  /* the job's number */
    LS_ORDER_BRIEFING, /* JSON */
    LS_ORDER_STEPS,    /* the first and their count; none if all that it would take are finished */
    LS_ORDER_FAREWELL  /* JSON; it may come at any time */
} ls_order;

/* A run of steps for one worker. Starts as {0}. */
typedef struct ls_errand {
    ls_range steps;
    size_t done;       /* fewer only where the input ended */
    ls_buffer results; /* of one size, for each that is done */
} ls_errand;

enum { LS_LONGEST_ORDER = 1 << 28 };

#endif
