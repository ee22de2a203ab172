/* evaluations.jsonl in a model directory: a line for each step that was scored. */
#ifndef LS_STORE_EVALUATION_LOG_H
#define LS_STORE_EVALUATION_LOG_H

#include "base/dictionary.h"
#include "store/model_dir.h"

/* Starts as {0}. */
typedef struct ls_evaluation_log {
    const ls_model_dir *directory;
    ls_dictionary steps; /* the bytes of those that have a line */
    bool foreign;        /* a file of that name has lines, and none is ours */
} ls_evaluation_log;

/* For a run that goes on from `step`: takes out the lines of later steps, which a killed run left.
 * Lines that are not ours stay. Close the log after a failure too. */
ls_status ls_evaluation_log_open(const ls_model_dir *directory, uint64_t step,
                                 ls_evaluation_log *log, ls_error *err);
void ls_evaluation_log_close(ls_evaluation_log *log);

bool ls_evaluation_log_has(const ls_evaluation_log *log, uint64_t step);
ls_status ls_evaluation_log_add(ls_evaluation_log *log, uint64_t step, json_t *metrics,
                                ls_error *err);

#endif
