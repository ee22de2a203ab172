/* Ties the loading of some data to the other synchronous workers, who load theirs at the same time.
 * They divide the parsing, and each stops soon after another has failed. */
#ifndef LS_DISTRIBUTE_RUNTIME_JOINT_READING_H
#define LS_DISTRIBUTE_RUNTIME_JOINT_READING_H

#include <pthread.h>

#include "comm/collective/communicator.h"
#include "data/io/read_group.h"
#include "data/load/chunks.h"
#include "data/load/data.h"

/* It may not move. */
typedef struct ls_joint_reading {
    const ls_data *data; /* what to load, once, in place of the caller's */

    ls_comm *comm;
    pthread_t thread; /* the only one that may use it */
    ls_error failure; /* of another worker */
    ls_read_group group;
    ls_progress_hook progress; /* the caller's */
    ls_data files;             /* borrows all from the caller's */
} ls_joint_reading;

/* Collective. With a NULL communicator the worker reads alone, and gets the same rows. End it after
 * a failure too. */
ls_status ls_joint_reading_begin(ls_comm *comm, const ls_data *data, ls_joint_reading *reading,
                                 ls_error *err);

/* Collective. Gives the outcome of all that was done since the beginning, or the failure that cut
 * it short. Any chunks that were loaded no longer refer to the reading. */
ls_status ls_joint_reading_end(ls_joint_reading *reading, ls_status outcome, ls_chunks *chunks,
                               ls_error *err);

#endif
