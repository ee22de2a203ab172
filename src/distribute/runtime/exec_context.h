/* A placement at work: its threads, the kernels that suit them, and the other tasks. Every strategy
 * runs on one, for an estimator and for an own loop alike. */
#ifndef LS_DISTRIBUTE_RUNTIME_EXEC_CONTEXT_H
#define LS_DISTRIBUTE_RUNTIME_EXEC_CONTEXT_H

#include "backend/cpu/plan.h"
#include "distribute/runtime/cluster_context.h"

/* Starts as {0}. It owns only the pool. */
typedef struct ls_site {
    const ls_placement *placement;
    ls_team *team;
    struct ls_remote *remote;
    ls_pool *pool;
    const ls_kernels *kernels;
    const ls_accelerator *accelerator; /* or NULL */
    bool visits;                       /* the weights are trained on another device */
} ls_site;

/* Starts no more than `most_threads`. Release the site after a failure too. */
ls_status ls_site_start(const ls_presence *presence, size_t most_threads, ls_site *site,
                        ls_error *err);
void ls_site_release(ls_site *site);

/* Where the same threads score, while the site trains. It is not released. */
ls_site ls_site_for_scoring(const ls_site *site, const ls_presence *presence);

/* The `strategy`, `workers`, any `servers`, `replicas`, `threads`, `isa` and any `accelerator`.
 * NULL when out of memory. */
json_t *ls_site_describe(const ls_site *site);

/* Plans the program for this placement. The caller has set its team to the site's, or to NULL for
 * rows that this worker takes alone. */
ls_status ls_site_plan(const ls_site *site, ls_program program, ls_executable **out, ls_error *err);

/* Brings one variable, or all, up to date in this process, before it is read or partly written. */
ls_status ls_site_fetch(const ls_site *site, const ls_stored *stored, ls_error *err);
ls_status ls_site_fetch_all(const ls_site *site, const ls_weights *weights, ls_error *err);

/* Checks that every worker has built the same graph. */
ls_status ls_site_agree_on_graph(const ls_site *site, const ls_graph *graph, ls_error *err);

#endif
