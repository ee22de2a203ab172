/* One directory's TensorBoard event files. Each run of the program adds a file of its own. */
#ifndef LS_TRAIN_MONITOR_EVENT_LOG_H
#define LS_TRAIN_MONITOR_EVENT_LOG_H

#include "base/proto/proto_writer.h"
#include "store/model_dir.h"

/* The values that TensorBoard shows for one step. */

/* Starts as {0}, and is released by adding it to an event log. */
typedef ls_proto_writer ls_summary;

/* Both leave out what is not finite. */
void ls_summary_add_scalar(ls_summary *summary, const char *tag, double value);
void ls_summary_add_histogram(ls_summary *summary, const char *tag, const float *values,
                              size_t count);

/* Starts as {0}. */
typedef struct ls_event_log {
    const ls_model_dir *directory;
    const char *subdirectory; /* or "" */
    char *path;               /* NULL until the file is open */
    int descriptor;
    uint64_t last_step;   /* of the directory's summaries; 0 if there are none */
    uint64_t newest_name; /* the time in the name of its newest file */
    ls_buffer waiting;
    bool failed; /* for want of memory */
} ls_event_log;

/* For a run that goes on from `step`: takes later steps, which a killed run left, out of our files
 * there. Nothing is made until there is a summary. Close the log after a failure too. */
ls_status ls_event_log_open(const ls_model_dir *directory, const char *subdirectory, uint64_t step,
                            ls_event_log *log, ls_error *err);
void ls_event_log_close(ls_event_log *log);

/* Steps may not fall. The summary, made `age` seconds ago, is released, and waits for the flush. */
void ls_event_log_add(ls_event_log *log, uint64_t step, double age, ls_summary *summary);
ls_status ls_event_log_flush(ls_event_log *log, ls_error *err);

#endif
