/* Plans for scoring a few rows on the caller's thread, kept from one call to the next. Making a
 * plan costs many times more than running it on one row. */
#ifndef LS_SCORE_PLAN_CACHE_H
#define LS_SCORE_PLAN_CACHE_H

#include <pthread.h>

#include "score/score.h"

/* A plan serves one caller at a time, so there come to be as many as have called at once. */
typedef struct ls_plan_cache {
    pthread_mutex_t lock;
    struct ls_cached_plan *idle;
} ls_plan_cache;

/* NULL when out of memory. */
ls_plan_cache *ls_plan_cache_create(void);
void ls_plan_cache_destroy(ls_plan_cache *plans);

/* Predicts every row of the examples, with the bits that any other plan gives. The scorer is the
 * same at each call, and has no exec context. Threads may share the plans. */
ls_status ls_plan_cache_score(ls_scorer scorer, const ls_examples *examples, ls_scores *scores,
                              ls_error *err);

#endif
