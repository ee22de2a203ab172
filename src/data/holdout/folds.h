/* Deals the rows into the folds of a cross-validation, by the same plan as a hold-out's.
 *
 * The rows are first dealt into blocks. Each fold validates on one block and trains on the others.
 * By time there is one more block, and a fold trains only on those before its own. A block has
 * several parts, so that a statistic of the labels can leave out a training row's own part. */
#ifndef LS_DATA_HOLDOUT_FOLDS_H
#define LS_DATA_HOLDOUT_FOLDS_H

#include "data/holdout/holdout.h"

enum {
    LS_PARTS_OF_A_BLOCK = 4,
    LS_MOST_PARTS_OF_FOLDS = (LS_MOST_FOLDS + 1) * LS_PARTS_OF_A_BLOCK
};

/* Dealing keeps a record of every group of rows in memory. */
enum { LS_MOST_ROWS_IN_FOLDS = 5000000 };

/* {0} is no cross-validation. */
typedef struct ls_folds {
    size_t count;
    bool by_time, by_group;
    uint8_t *parts; /* by row */
    size_t part_rows[LS_MOST_PARTS_OF_FOLDS];
} ls_folds;

/* The share is not read. Too few groups give LS_BAD_DATA. Release the folds after a failure too. */
ls_status ls_folds_deal(const ls_chunks *chunks, const ls_holdout_options *how, size_t count,
                        ls_folds *folds, ls_error *err);

/* The same, for label means without folds. By time, the groups of a block go to its parts in turn.
 * A row's means come from the parts before its own, so a quarter of the rows then know only earlier
 * blocks, and the others some rows of their own time too. The network thus meets a short-lived id,
 * such as a session's, both as new and as known. */
ls_status ls_parts_deal(const ls_chunks *chunks, const ls_holdout_options *how, ls_folds *parts,
                        ls_error *err);

void ls_folds_release(ls_folds *folds);

static inline size_t ls_part_count(const ls_folds *folds)
{
    return (folds->count + folds->by_time) * LS_PARTS_OF_A_BLOCK;
}

static inline bool ls_fold_validates(const ls_folds *folds, size_t fold, size_t part)
{
    return part / LS_PARTS_OF_A_BLOCK == fold + folds->by_time;
}

static inline bool ls_fold_trains(const ls_folds *folds, size_t fold, size_t part)
{
    return folds->by_time ? part / LS_PARTS_OF_A_BLOCK <= fold
                          : !ls_fold_validates(folds, fold, part);
}

/* Whether the labels of a part may go into the inputs that a fold gives to the rows of `own`. */
static inline bool ls_fold_may_use(const ls_folds *folds, size_t fold, size_t part, size_t own)
{
    return ls_fold_trains(folds, fold, part) && (folds->by_time ? part < own : part != own);
}

#endif
