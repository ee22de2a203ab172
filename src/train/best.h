/* Which of two models is better, and the export of the best so far. */
#ifndef LS_TRAIN_BEST_H
#define LS_TRAIN_BEST_H

#include "score/score.h"
#include "store/model_dir.h"

/* The job's --best-metric, negated if more of it is better. NaN if it is absent or undefined. */
double ls_best_score(const ls_job *job, const json_t *metrics);

/* Explains why these metrics have no score, if they have none. `rows` names what they are of. */
ls_status ls_best_check(const ls_job *job, json_t *metrics, const char *rows, ls_error *err);

/* Starts as {0}, which exports nothing. */
typedef struct ls_best_export {
    const ls_job *job;
    const ls_model_dir *directory;
    json_t *record; /* the `step` and `metrics` of the file that is there, or NULL */
    json_t *rows;   /* the fingerprint of the --eval rows that judge it, if this task has them */
    bool inherited; /* any export that is there is not this job's */
} ls_best_export;

/* A run that `resumes` must do better than the export that it left, unless that was judged on other
 * `rows`, which may be NULL. */
ls_status ls_best_export_open(ls_best_export *best, const ls_model_dir *directory,
                              const ls_job *job, bool resumes, json_t *rows, ls_error *err);
void ls_best_export_release(ls_best_export *best);

/* Removes the export and its record, if they are ours. */
ls_status ls_best_export_remove(const ls_model_dir *directory, ls_error *err);

/* Both export the model if its metrics are strictly better: from memory, or from an open
 * checkpoint. */
ls_status ls_best_export_weights(ls_best_export *best, ls_scorer model, uint64_t step,
                                 json_t *metrics, ls_error *err);
ls_status ls_best_export_file(ls_best_export *best, const ls_settings *settings, int descriptor,
                              uint64_t step, json_t *metrics, ls_error *err);

#endif
