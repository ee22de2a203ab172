/* Records which steps are leased to which worker. It is only arithmetic: it has no lock, clock or
 * network. */
#ifndef LS_DISTRIBUTE_PS_LEASE_TABLE_H
#define LS_DISTRIBUTE_PS_LEASE_TABLE_H

#include "distribute/shards/slices.h"

typedef struct ls_lease_entry {
    const void *lessee; /* NULL if it is finished, or must be leased again */
    double since;
    bool finished;
} ls_lease_entry;

/* read ≤ unfinished ≤ fresh. The fields before `read` are the caller's to set. */
typedef struct ls_lease_table {
    size_t lead;        /* no step starts this many after `read`; up to LS_MOST_LEAD */
    uint64_t staleness; /* nor more than this many after `unfinished` */
    size_t workers;
    uint64_t horizon; /* nor from here on */
    uint64_t end;     /* of the input, once that is known */

    uint64_t read;       /* the caller moves it on, past finished steps that it has dealt with */
    uint64_t unfinished; /* the first that is */
    uint64_t fresh;      /* the first that was never leased */
    ls_lease_entry entries[LS_MOST_LEAD];
} ls_lease_table;

/* What a worker asks for. */
typedef struct ls_claim {
    size_t steps;    /* at most */
    uint64_t before; /* it takes none from here on */
    double patience; /* with nothing else to do, it repeats steps that were leased so many seconds
                        ago */
} ls_claim;

/* Forgets every step before `first`, if that is ahead. */
void ls_lease_table_skip_to(ls_lease_table *leases, uint64_t first);

/* A run of steps, perhaps empty. Those that were given back come first. */
ls_range ls_lease_table_grant(ls_lease_table *leases, const void *lessee, ls_claim claim,
                              double now);

/* False if the step, which was leased, has been finished before. */
bool ls_lease_table_finish(ls_lease_table *leases, uint64_t step);

/* Takes back all that the lessee has not finished. */
void ls_lease_table_revoke(ls_lease_table *leases, const void *lessee);

/* The step at which everything that has been leased will be finished. */
static inline uint64_t ls_lease_table_idle_step(const ls_lease_table *leases)
{
    return ls_min(leases->fresh, leases->end);
}

#endif
