#include "base/os/barrier.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/numbers.h"

enum { SPINS = 50, YIELDS = 2000, NO_SPIN_YIELDS = 20 };

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

void ls_signal_raise(ls_signal *signal)
{
    atomic_fetch_add(&signal->count, 1);
    if (atomic_load(&signal->sleepers) > 0)
        (void)syscall(SYS_futex, &signal->count, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void ls_signal_wait(ls_signal *signal, unsigned seen)
{
    const unsigned yields =
        atomic_load_explicit(&signal->no_spin, memory_order_relaxed) ? NO_SPIN_YIELDS : YIELDS;
    for (unsigned tries = 0; atomic_load(&signal->count) == seen; tries++) {
        if (tries < SPINS) {
            relax();
        } else if (tries < SPINS + yields) {
            (void)sched_yield();
        } else {
            atomic_fetch_add(&signal->sleepers, 1);
            (void)syscall(SYS_futex, &signal->count, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
            atomic_fetch_sub(&signal->sleepers, 1);
        }
    }
}

static bool arrives_last(ls_arrivals *at, size_t expected)
{
    if (atomic_fetch_add(&at->count, 1) + 1 < expected) return false;
    atomic_store_explicit(&at->count, 0, memory_order_relaxed);
    return true;
}

void ls_barrier_wait(ls_barrier *barrier, size_t party, size_t parties)
{
    if (parties == 1) return;
    const size_t size = ls_max(LS_BARRIER_GROUP, ls_ceil_div(parties, LS_BARRIER_GROUPS));
    const size_t group = party / size;
    const unsigned seen = atomic_load(&barrier->opened.count);
    if (arrives_last(&barrier->groups[group], ls_min(size, parties - group * size)) &&
        (parties <= size || arrives_last(&barrier->all, ls_ceil_div(parties, size))))
        ls_signal_raise(&barrier->opened);
    else
        ls_signal_wait(&barrier->opened, seen);
}
