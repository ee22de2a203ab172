#include "distribute/ps/lease_table.h"

#include <math.h>

static ls_lease_entry *entry_of(ls_lease_table *leases, uint64_t step)
{
    return &leases->entries[step % LS_MOST_LEAD];
}

void ls_lease_table_skip_to(ls_lease_table *leases, uint64_t first)
{
    if (first > leases->fresh) leases->read = leases->unfinished = leases->fresh = first;
}

/* The first run of unfinished steps that nobody has, or that were leased before `overdue`. */
static ls_range find_waiting(ls_lease_table *leases, uint64_t end, size_t most, double overdue)
{
    ls_range run = {leases->unfinished, 0};
    for (uint64_t step = run.first; step < ls_min(end, leases->fresh) && run.count < most; step++) {
        const ls_lease_entry *entry = entry_of(leases, step);
        if (!entry->finished && (!entry->lessee || entry->since < overdue))
            run.count++;
        else if (run.count > 0)
            break;
        else
            run.first++;
    }
    return run;
}

static ls_range find_fresh(const ls_lease_table *leases, uint64_t end, size_t most)
{
    end = ls_min(end, leases->horizon);
    if (end <= leases->fresh) return (ls_range){0};
    /* Ever shorter runs towards the end, so that the workers reach it together. */
    most = ls_min(most, ls_ceil_div(ls_min(end - leases->fresh, INT64_MAX), leases->workers));
    const uint64_t ahead = ls_min(leases->staleness, LS_MOST_LEAD) + 1;
    end = ls_min(end, ls_min(leases->read + leases->lead, leases->unfinished + ahead));
    most = ls_min(most, ls_max(ls_min(ahead, leases->lead) / leases->workers, 1));
    return (ls_range){leases->fresh, ls_min(most, end - leases->fresh)};
}

ls_range ls_lease_table_grant(ls_lease_table *leases, const void *lessee, ls_claim claim,
                              double now)
{
    const uint64_t end = ls_min(claim.before, leases->end);
    ls_range run = find_waiting(leases, end, claim.steps, -(double)INFINITY);
    if (run.count == 0) run = find_fresh(leases, end, claim.steps);
    if (run.count == 0) run = find_waiting(leases, end, claim.steps, now - claim.patience);
    for (size_t i = 0; i < run.count; i++)
        *entry_of(leases, run.first + i) = (ls_lease_entry){.lessee = lessee, .since = now};
    if (run.count > 0) leases->fresh = ls_max(leases->fresh, run.first + run.count);
    return run;
}

bool ls_lease_table_finish(ls_lease_table *leases, uint64_t step)
{
    if (step < leases->unfinished || entry_of(leases, step)->finished) return false;
    *entry_of(leases, step) = (ls_lease_entry){.finished = true};
    while (leases->unfinished < leases->fresh && entry_of(leases, leases->unfinished)->finished)
        leases->unfinished++;
    return true;
}

void ls_lease_table_revoke(ls_lease_table *leases, const void *lessee)
{
    for (uint64_t step = leases->unfinished; step < leases->fresh; step++)
        if (entry_of(leases, step)->lessee == lessee) entry_of(leases, step)->lessee = NULL;
}
