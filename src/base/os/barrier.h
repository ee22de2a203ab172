/* Threads wait by spinning briefly, then yielding, then sleeping, so that a wait is cheap both
 * with a core for each thread and with many threads on one. */
#ifndef LS_BASE_OS_BARRIER_H
#define LS_BASE_OS_BARRIER_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stddef.h>

#include "base/arena.h"

/* A count that threads wait to see move. Starts as {0}. */
typedef struct ls_signal {
    alignas(LS_CACHE_LINE) atomic_uint count;
    atomic_uint sleepers;
    atomic_bool no_spin; /* waiters sleep almost at once */
} ls_signal;

/* What a thread wrote before raising the signal is visible to those that waited for it. */
void ls_signal_raise(ls_signal *signal);
void ls_signal_wait(ls_signal *signal, unsigned seen);

enum { LS_BARRIER_GROUP = 8, LS_BARRIER_GROUPS = 32 };

typedef struct ls_arrivals {
    alignas(LS_CACHE_LINE) atomic_size_t count;
} ls_arrivals;

/* Many threads arrive in groups, so that they do not queue for one cache line. Starts as {0}. */
typedef struct ls_barrier {
    ls_arrivals all, groups[LS_BARRIER_GROUPS];
    ls_signal opened;
} ls_barrier;

void ls_barrier_wait(ls_barrier *barrier, size_t party, size_t parties);

#endif
