/* A job: a typed value for every setting, and where each came from. Only ls_job_resolve makes one,
 * and nothing changes it. job/table.c has a row for each field. */
#ifndef LS_JOB_JOB_H
#define LS_JOB_JOB_H

#include "canned/canned.h"
#include "data/columns/options.h"
#include "data/encode/row_order.h"
#include "distribute/placement/placement.h"
#include "graph/optimizer.h"
#include "job/table.h"

typedef enum ls_origin {
    LS_FROM_DEFAULT, /* or it has no value */
    LS_FROM_RULE,    /* a default that follows from other settings */
    LS_FROM_DATA,
    LS_FROM_CHECKPOINT,
    LS_IMPOSED, /* by an import, a refit or a benchmark */
    LS_FROM_JOB_FILE,
    LS_FROM_USER
} ls_origin;

/* A part of the model with an optimizer of its own. A deep tower reads the plain spellings of the
 * settings, a wide one those that start with linear_, and a linear model both. */
typedef struct ls_tower {
    const char *name; /* of the optimizer */
    bool nesterov, amsgrad, centered;
    ls_optimizer optimizer;
    bool plain, linear;
} ls_tower;

typedef struct ls_job {
    ls_data_options data;
    struct {
        const char *label, *weight, *task, *positive_class, *loss;
        size_t n_classes, label_dimension;
        json_t *label_vocabulary, *thresholds, *quantiles, *class_weight;
        double false_positive_cost, false_negative_cost, huber_delta;
    } head;
    json_t *heads, *head_weights;

    const char *model_name;
    const ls_canned_model *canned;
    ls_model_options model;

    ls_tower towers[2]; /* a wide one is second */
    size_t tower_count;
    json_t *linear_optimizer_settings;
    double clip_norm;
    bool average_weights, sums_loss;

    struct {
        size_t batch_size;
        uint64_t epochs, steps, seed, eval_every, listen_every, host_call_every_n_steps;
        uint64_t last_step; /* where the epochs or steps end; UINT64_MAX if that is not known */
        uint64_t initial_infeed_sleep_secs;
        double seconds;
        size_t top;
        unsigned tower; /* 0, or one more than the ls_side that runs alone */
        bool shuffle, bf16, profile, importance, explain;
    } run;
    struct {
        double share;
        size_t folds; /* 0 or 1 for none */
        json_t *holdout;
        uint64_t patience, per_epoch; /* the second is 0 for once */
        const char *best_metric;
    } validation;
    struct {
        const char *continue_from, *warm_start, *warm_start_variables;
        json_t *warm_start_renames;
        bool overwrite;
    } start;
    struct {
        const char *model_dir;
        uint64_t checkpoint_steps, keep_checkpoints, save_summary_steps;
        double checkpoint_seconds;
        bool export_best;
    } saving;
    ls_placement_options placement;
    struct { /* the server is outside the library, and has these from ls_settings_values */
        const char *name, *host, *token_file, *tls_cert, *tls_key, *request_log;
        uint64_t port, versions, max_body, max_rows, max_connections, max_queue, max_buffered;
        double reload_seconds, request_timeout;
    } serving;

    /* By name: what the fields hold and borrow from, and what was given or imposed. */
    json_t *values, *stated;
    ls_origin origins[LS_MOST_SETTINGS]; /* by row */
} ls_job;

void ls_job_destroy(const ls_job *job);

/* The setting that a field of the job, or of each tower's optimizer, holds. */
#define LS_SETTING(field) ls_setting_at(offsetof(ls_job, field))
#define LS_TERM(field) LS_SETTING(towers[0].optimizer.field)

static inline ls_origin ls_job_origin(const ls_job *job, const ls_setting *setting)
{
    return job->origins[setting - ls_all_settings];
}

/* Both borrow, and give NULL if there is none. */
static inline json_t *ls_job_value(const ls_job *job, const ls_setting *setting)
{
    return json_object_get(job->values, setting->name);
}

static inline json_t *ls_job_stated(const ls_job *job, const ls_setting *setting)
{
    return json_object_get(job->stated, setting->name);
}

/* For a checkpoint's description: the job's values, and the names of those that were stated. */
json_t *ls_job_values(const ls_job *job);
json_t *ls_job_given_names(const ls_job *job);

/* What all the tasks of a run must agree on, for ls_cluster_context_open. */
json_t *ls_job_shared_values(const ls_job *job);

/* As JSON, with no more digits than read back exactly, so that 0.1 stays 0.1. The caller frees it.
 * NULL is out of memory. */
char *ls_job_spell_value(const json_t *value);

static inline ls_row_order ls_job_row_order(const ls_job *job, size_t rows)
{
    return (ls_row_order){.rows = {.count = rows},
                          .batch_size = job->run.batch_size,
                          .seed = job->run.seed,
                          .shuffled = job->run.shuffle};
}

static inline bool ls_cross_validates(const ls_job *job)
{
    return job->validation.folds > 1;
}

/* If it starts from another model. Columns that a continuing job spells out count as given too. */
static inline bool ls_job_grows_vocabularies(const ls_job *job)
{
    return job->data.max_vocabulary > 0 && !ls_has_given_columns(&job->data) &&
           !ls_job_stated(job, LS_SETTING(data.columns[LS_DEEP])) &&
           !ls_job_stated(job, LS_SETTING(data.columns[LS_WIDE]));
}

static inline bool ls_asks_for_quantiles(const ls_job *job)
{
    for (size_t i = 0; i < json_array_size(job->heads); i++)
        if (json_object_get(json_array_get(job->heads, i), "quantiles")) return true;
    return job->head.quantiles != NULL;
}

/* Whether a second run on all the rows follows: those held out are the latest, or are a good part
 * of what is known of each user's taste. */
static inline bool ls_will_refit(const ls_job *job)
{
    if (job->validation.share >= 0.05 && ls_is_named(job->head.task, "retrieval")) return true;
    return job->validation.share > 0 && ls_json_text(job->validation.holdout, "time");
}

/* Makes each step follow the loss, by the job's optimizers. */
static inline void ls_graph_train(ls_graph *graph, const ls_job *job, ls_tensor *loss)
{
    ls_graph_minimize_towers(graph, &job->towers[0].optimizer,
                             &job->towers[job->tower_count - 1].optimizer, loss);
}

#endif
