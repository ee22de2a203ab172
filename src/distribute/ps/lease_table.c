#include "distribute/ps/lease_table.h"

#include <math.h>

static ls_ledger_entry *entry_of(ls_ledger *ledger, uint64_t step)
{
    return &ledger->entries[step % LS_MOST_LEAD];
}

void ls_ledger_skip_to(ls_ledger *ledger, uint64_t first)
{
    if (first > ledger->fresh) ledger->read = ledger->unfinished = ledger->fresh = first;
}

/* The first run of unfinished steps that nobody has, or that were lent before `overdue`. */
static ls_range find_waiting(ls_ledger *ledger, uint64_t end, size_t most, double overdue)
{
    ls_range run = {ledger->unfinished, 0};
    for (uint64_t step = run.first; step < ls_min(end, ledger->fresh) && run.count < most; step++) {
        const ls_ledger_entry *entry = entry_of(ledger, step);
        if (!entry->finished && (!entry->borrower || entry->since < overdue))
            run.count++;
        else if (run.count > 0)
            break;
        else
            run.first++;
    }
    return run;
}

static ls_range find_fresh(const ls_ledger *ledger, uint64_t end, size_t most)
{
    end = ls_min(end, ledger->horizon);
    if (end <= ledger->fresh) return (ls_range){0};
    /* Ever shorter runs towards the end, so that the workers reach it together. */
    most = ls_min(most, ls_ceil_div(ls_min(end - ledger->fresh, INT64_MAX), ledger->workers));
    const uint64_t ahead = ls_min(ledger->staleness, LS_MOST_LEAD) + 1;
    end = ls_min(end, ls_min(ledger->read + ledger->lead, ledger->unfinished + ahead));
    most = ls_min(most, ls_max(ls_min(ahead, ledger->lead) / ledger->workers, 1));
    return (ls_range){ledger->fresh, ls_min(most, end - ledger->fresh)};
}

ls_range ls_ledger_lend(ls_ledger *ledger, const void *borrower, ls_claim claim, double now)
{
    const uint64_t end = ls_min(claim.before, ledger->end);
    ls_range run = find_waiting(ledger, end, claim.steps, -(double)INFINITY);
    if (run.count == 0) run = find_fresh(ledger, end, claim.steps);
    if (run.count == 0) run = find_waiting(ledger, end, claim.steps, now - claim.patience);
    for (size_t i = 0; i < run.count; i++)
        *entry_of(ledger, run.first + i) = (ls_ledger_entry){borrower, now};
    if (run.count > 0) ledger->fresh = ls_max(ledger->fresh, run.first + run.count);
    return run;
}

bool ls_ledger_finish(ls_ledger *ledger, uint64_t step)
{
    if (step < ledger->unfinished || entry_of(ledger, step)->finished) return false;
    *entry_of(ledger, step) = (ls_ledger_entry){.finished = true};
    while (ledger->unfinished < ledger->fresh && entry_of(ledger, ledger->unfinished)->finished)
        ledger->unfinished++;
    return true;
}

void ls_ledger_recall(ls_ledger *ledger, const void *borrower)
{
    for (uint64_t step = ledger->unfinished; step < ledger->fresh; step++)
        if (entry_of(ledger, step)->borrower == borrower) entry_of(ledger, step)->borrower = NULL;
}
