#include "comm/fake_clock.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/thread.h"

/* The linker's names for the library's functions, and for those that stand in for them. */
double real_now(void) __asm__("__real_ls_now");
double fake_now(void) __asm__("__wrap_ls_now");
int real_sleep(double seconds) __asm__("__real_ls_sleep_milliseconds");
int fake_sleep(double seconds) __asm__("__wrap_ls_sleep_milliseconds");
typedef ls_status starter(pthread_t *thread, void *(*body)(void *), void *context, ls_error *err);
starter real_start __asm__("__real_ls_thread_start");
starter fake_start __asm__("__wrap_ls_thread_start");

/* A thread that spins has waited once it has read the clock so often. */
enum { TICKS_A_SECOND = 16, READS_A_WAIT = 100, MOST_THREADS = 256 };

typedef struct participant {
    _Atomic pid_t process; /* 0 once it has left */
    atomic_uint waited_at;
    void *(*body)(void *);
    void *context;
} participant;

typedef struct shared_clock {
    atomic_bool runs;
    atomic_uint tick, count;
    participant threads[MOST_THREADS];
} shared_clock;

static shared_clock *_Atomic fake;
static _Thread_local participant *self;
static _Thread_local unsigned reads;

static participant *add_participant(shared_clock *all)
{
    const unsigned place = all->count++;
    if (place >= MOST_THREADS) abort();
    all->threads[place].process = getpid();
    return &all->threads[place];
}

static void note_wait(shared_clock *all)
{
    unsigned tick = all->tick;
    if (self) self->waited_at = tick;
    for (unsigned i = 0; i < all->count; i++)
        if (all->threads[i].process && all->threads[i].waited_at != tick) return;
    if (all->runs) (void)atomic_compare_exchange_strong(&all->tick, &tick, tick + 1);
}

double fake_now(void)
{
    shared_clock *all = fake;
    if (!all) return real_now();
    if (++reads % READS_A_WAIT == 0) note_wait(all);
    return (double)all->tick / TICKS_A_SECOND;
}

int fake_sleep(double seconds)
{
    shared_clock *all = fake;
    if (!all) return real_sleep(seconds);
    note_wait(all);
    return seconds > 0;
}

static void *take_part(void *argument)
{
    self = argument;
    void *result = self->body(self->context);
    self->process = 0;
    return result;
}

ls_status fake_start(pthread_t *thread, void *(*body)(void *), void *context, ls_error *err)
{
    shared_clock *all = fake;
    if (!all) return real_start(thread, body, context, err);
    participant *added = add_participant(all);
    added->body = body;
    added->context = context;
    return real_start(thread, take_part, added, err);
}

/* The page stays mapped, for any thread that a failed test has left behind. */
int use_fake_clock(void **state)
{
    (void)state;
    shared_clock *all =
        mmap(NULL, sizeof *all, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (all == MAP_FAILED) return 1; // NOLINT(performance-no-int-to-ptr)
    all->tick = 1;
    fake = all;
    join_clock();
    return 0;
}

int use_real_clock(void **state)
{
    (void)state;
    fake = NULL;
    return 0;
}

void run_clock(void)
{
    shared_clock *all = fake;
    if (all) all->runs = true;
}

void hold_clock(void)
{
    shared_clock *all = fake;
    if (all) all->runs = false;
}

void pass_time(double seconds)
{
    const double end = fake_now() + seconds;
    run_clock();
    while (fake_now() < end)
        (void)poll(NULL, 0, fake_sleep(seconds));
    hold_clock();
}

void join_clock(void)
{
    shared_clock *all = fake;
    if (all) self = add_participant(all);
}

void leave_clock(void)
{
    shared_clock *all = fake;
    for (unsigned i = 0; all && i < all->count; i++)
        if (all->threads[i].process == getpid()) all->threads[i].process = 0;
}
