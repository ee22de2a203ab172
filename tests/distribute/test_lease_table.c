#include <math.h>

#include "distribute/ps/lease_table.h"
#include "support/testing.h"

enum { WORKERS = 4, FIRST = 100, STEPS = 300 };

static ls_lease_table *leases_with(uint64_t staleness, size_t lead)
{
    ls_lease_table *leases = scratch_memory(1, sizeof *leases);
    leases->lead = lead;
    leases->staleness = staleness;
    leases->workers = WORKERS;
    leases->horizon = FIRST + STEPS;
    leases->end = UINT64_MAX;
    ls_lease_table_skip_to(leases, FIRST);
    return leases;
}

/* Workers take leases, finish and die at random. Worker 0 never finishes anything, if it is
 * `stuck`. */
static void play(dice *from, ls_lease_table *leases, bool stuck)
{
    ls_range held[WORKERS] = {{0}};
    unsigned counted[STEPS] = {0};
    for (size_t now = 0; leases->unfinished < FIRST + STEPS; now++) {
        REQUIRE(now < 100000);
        const size_t worker = roll(from, WORKERS);
        ls_range *own = &held[worker];
        if (own->count == 0) {
            *own = ls_lease_table_grant(
                leases, own,
                (ls_claim){1 + roll(from, 9), UINT64_MAX, stuck ? 50 : (double)INFINITY},
                (double)now);
            const uint64_t last = own->first + own->count - 1;
            REQUIRE(own->count == 0 ||
                    (last - leases->unfinished <= leases->staleness &&
                     last < leases->read + leases->lead && last < leases->horizon));
        } else if (stuck && worker == 0) {
            continue;
        } else if (roll(from, 5) == 0) {
            ls_lease_table_revoke(leases, own);
            own->count = 0;
        }
        for (const bool works = own->count > 0 && roll(from, 2) && !(stuck && worker == 0);
             works && own->count > 0; own->count--, own->first++) {
            const bool first = ls_lease_table_finish(leases, own->first);
            REQUIRE(first || stuck);
            counted[own->first - FIRST] += first;
        }
        if (roll(from, 3) == 0) leases->read = leases->unfinished;
    }
    for (size_t i = 0; i < STEPS; i++)
        assert_int_equal(counted[i], 1);
}

TEST(each_step_counts_once_and_within_the_bounds)
{
    static const uint64_t bounds[] = {0, 1, 7, UINT64_MAX};
    dice from = {2, 0};
    for (size_t round = 0; round < 40; round++)
        play(&from, leases_with(bounds[round % LS_COUNT(bounds)], 1 + roll(&from, 60)), false);
}

TEST(a_stuck_worker_holds_nobody_up)
{
    dice from = {3, 0};
    for (size_t round = 0; round < 20; round++)
        play(&from, leases_with(UINT64_MAX, 1 + roll(&from, 60)), true);
}

RUN_TESTS(CASE(each_step_counts_once_and_within_the_bounds), CASE(a_stuck_worker_holds_nobody_up))
