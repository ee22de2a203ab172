/* The tasks' processes, by task number, and the signals that pass to them. Each leads a session of
 * its own, so a terminal's signals reach it only through us. */
#ifndef LS_CLI_LAUNCH_PROCESS_H
#define LS_CLI_LAUNCH_PROCESS_H

#include <signal.h>

#include "launch/launch.h"

/* Starts to pass signals on, and sees to it that no task outlives this process. */
ls_status open_processes(ls_error *err);
void close_processes(void);

/* Gives pipes with its standard output and error. The chief keeps our standard input and output,
 * so its first is -1. */
ls_status start_process(const launch_plan *plan, size_t number, int pipes[2], ls_error *err);

typedef enum process_state { PROCESS_RUNNING, PROCESS_FROZEN, PROCESS_ENDED } process_state;

/* Once it has ended, so has all that it started, and `end` says how. Do not ask again then. */
process_state check_process(size_t number, bool wait, siginfo_t *end);

/* Signals every process, and wakes the frozen ones to take it. */
void signal_processes(int number);

/* A pipe that is readable after a signal or a change in a process, until `clear_wakeups`. */
int wakeup_pipe(void);
void clear_wakeups(void);

/* The first signal that asked us to stop, or 0; and whether a second request has come. */
int requested_stop(void);
bool stop_was_repeated(void);

#endif
