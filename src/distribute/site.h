/* A placement at work: its threads, and the kernels that suit them. Every strategy runs on one, for
 * an estimator and for an own loop alike. */
#ifndef LS_DISTRIBUTE_SITE_H
#define LS_DISTRIBUTE_SITE_H

#include "backend/cpu/plan.h"
#include "distribute/placement.h"

/* Starts as {0}. */
typedef struct ls_site {
    const ls_placement *placement; /* borrowed */
    ls_pool *pool;
    const ls_kernels *kernels;
} ls_site;

/* Starts no more than `most_threads`. Release the site after a failure too. */
ls_status ls_site_start(const ls_placement *placement, size_t most_threads, ls_site *site,
                        ls_error *err);
void ls_site_release(ls_site *site);

/* The `strategy`, `replicas`, `threads` and `isa`. NULL when out of memory. */
json_t *ls_site_describe(const ls_site *site);

/* Plans the program for this placement. */
ls_status ls_site_plan(const ls_site *site, ls_program program, ls_plan **out, ls_error *err);

#endif
