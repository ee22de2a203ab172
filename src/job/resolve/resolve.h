/* Makes a job of all that has a say in it. */
#ifndef LS_JOB_RESOLVE_RESOLVE_H
#define LS_JOB_RESOLVE_RESOLVE_H

#include <regex.h>

#include "job/job.h"
#include "lockstep/settings.h"

typedef enum ls_job_use {
    LS_AS_STATED, /* to place a task, read data or score a stored model */
    LS_FOR_TRAINING,
    LS_FOR_CUSTOM_LOOP /* only its optimizers */
} ls_job_use;

/* What the scan of the training data has found. All but the counts may be NULL. */
typedef struct ls_data_facts {
    size_t rows, training_rows, folds;
    bool is_table; /* with no arrays, for a canned model; so its size may choose defaults */
    double noise;  /* of data/fit/noise.h */
    double categorical_share; /* of the input columns */
    const char *task, *label;
    json_t *names, *holdout; /* of the columns of files with no header, and how rows are held out */
} ls_data_facts;

/* All is borrowed for the call, and may be left out. */
typedef struct ls_job_inputs {
    const ls_settings *settings;
    json_t *imposed;                      /* by name, in place of the user's; null takes one away */
    const json_t *imported_optimizers[2]; /* by `linear`: defaults, for those that read them */

    /* The description of a checkpoint to resume or continue, or of a model to score. */
    const json_t *stored;
    const char *directory; /* where the checkpoint to resume is; NULL if the chief sent it */
    uint64_t first_step;   /* that of the model which the run continues */
    const json_t *warm;    /* the description of a model to take weights from */

    ls_job_use use;
    bool streamed;  /* an input_fn gives the rows */
    bool validated; /* there is separate data to validate on */
    const ls_data_facts *facts;
} ls_job_inputs;

/* The same inputs give the same job. Without the facts, it is good for reading and splitting the
 * rows. A setting that shapes the weights must agree with a checkpoint to resume; one that neither
 * run stated keeps its stored value, so that a release may change its defaults. */
ls_status ls_job_resolve(const ls_job_inputs *inputs, const ls_job **out, ls_error *err);

/* Checks how the stated settings fit together, which needs neither data nor a model directory. */
ls_status ls_job_check(const ls_job *job, ls_error *err);

/* Whether a value has an effect in a job file that states all of the job, and any columns. */
bool ls_job_needs(const ls_job *job, const ls_setting *setting, bool has_columns);

/* The share of so many rows that a new run holds out. */
double ls_job_held_share(const ls_job *job, size_t rows);

typedef struct ls_folded_table {
    size_t rows, columns;
    bool comes_again; /* a model that the run starts from has had some of the rows */
} ls_folded_table;

/* The folds that a new run on such a table takes if none are asked for, or 0. */
size_t ls_job_usual_folds(const ls_job *job, const ls_job_inputs *inputs, ls_folded_table table);

/* Compiles --warm-start-variables. After a success, the caller frees the pattern. */
ls_status ls_warm_start_pattern(const ls_job *job, regex_t *pattern, ls_error *err);

/* Among a job's `values` or `stated`: the setting that holds a tower's value, or would; and that
 * value, or NULL. */
const ls_setting *ls_tower_spelling(const json_t *values, const ls_tower *tower,
                                    const ls_setting *setting);
json_t *ls_tower_value(const json_t *values, const ls_tower *tower, const ls_setting *setting);

/* Adds the option by which the user sets that to the message. */
void ls_append_tower_option(ls_error *err, const ls_job *job, const ls_tower *tower,
                            const ls_setting *setting);

/* Whether a run goes on from this description, which may be NULL, on rows that it has not seen.
 * An imported model has no record of its data, and one to continue from has had it taken away. */
static inline bool ls_takes_new_rows(const json_t *stored)
{
    return stored && !json_object_get(stored, "data");
}

/* Whether it is of a run that went on from another model. */
static inline bool ls_was_continued(const json_t *stored)
{
    return json_object_get(stored, "first_step") != NULL;
}

#endif
