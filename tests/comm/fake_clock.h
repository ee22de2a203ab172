/* A clock for the tests of timeouts. The linker puts it in place of base/os/clock.c, and only in
 * the programs of this directory.
 *
 * It starts held. Once it runs, it moves on a tick whenever every thread that takes part has begun
 * another wait, in whichever process. So a timeout passes in a moment, and no pause of the machine
 * or of one thread counts towards it. The test's own thread takes part, and so does any that
 * ls_thread_start makes. Outside such a case the clock is the real one, and these do nothing. */
#ifndef TESTS_COMM_FAKE_CLOCK_H
#define TESTS_COMM_FAKE_CLOCK_H

#define FAKE_CLOCK_CASE(name) cmocka_unit_test_setup_teardown(name, use_fake_clock, use_real_clock)
int use_fake_clock(void **state);
int use_real_clock(void **state);

void run_clock(void);
void hold_clock(void);

/* Runs the clock for so long, and holds it again. */
void pass_time(double seconds);

/* For a forked process, which must join before the clock runs. */
void join_clock(void);

/* Takes all this process's threads out, before they stop or block for good. */
void leave_clock(void);

#endif
