/* How the rows that a model scores differ from those that it was trained on. */
#ifndef LS_DATA_ENCODE_DRIFT_H
#define LS_DATA_ENCODE_DRIFT_H

#include <pthread.h>

#include "data/columns/features.h"
#include "data/encode/bound_transform.h"

typedef struct ls_column_drift {
    const char *name;
    ls_column_summary training;
    bool is_date;
    size_t rows, values; /* a list has many of the second, and a missing cell none */
    size_t unseen, out_of_range, missing;
    size_t small; /* numbers under a quarter of the size of training's median */
} ls_column_drift;

/* One for each key of the features. {0} is for rows that were not looked at. */
typedef struct ls_drift {
    ls_column_drift *columns;
    size_t count;
} ls_drift;

/* Both give counts in the arena, whose `failed` tells of a failure. The first borrows the names. */
ls_drift ls_drift_begin(const ls_features *features, ls_arena *arena);
ls_drift ls_drift_copy(ls_drift drift, ls_arena *arena);

/* Takes a transform that is bound to a chunk. All the counts so far must be of that chunk. Threads
 * that count at once share a lock, and one alone gives NULL. */
void ls_drift_count(ls_drift chunk, const ls_bound_transform *bound, pthread_mutex_t *lock);
void ls_drift_add(ls_drift all, ls_drift chunk);

/* Adds `drift` and, where a large share of a column has drifted, `warnings`; in the manner of
 * ls_json_put. */
json_t *ls_drift_report(ls_drift drift, json_t *report);

/* The counts of unseen values that are not 0, by column. False when out of memory. */
bool ls_drift_unseen(ls_drift drift, json_t **out);

#endif
