/* Finds the groups of rows that a split keeps together, and draws those to hold out. The result is
 * a function of the rows, the plan, the fraction and the seed. */
#ifndef LS_DATA_HOLDOUT_ROW_GROUPS_H
#define LS_DATA_HOLDOUT_ROW_GROUPS_H

#include "base/math/permutation.h"
#include "data/holdout/row_keys.h"
#include "data/load/split.h"

typedef struct ls_row_group {
    uint64_t id;
    uint64_t label; /* the rarest among its rows, if the plan stratifies */
    double time;    /* of its earliest row */
    uint32_t first_row, rows;
    uint32_t label_rows; /* in all the data */
    bool has_other_labels;
} ls_row_group;

/* Release `list` after a failure too. */
typedef struct ls_row_groups {
    const ls_split_plan *plan;
    ls_permutation order; /* a random one of the rows */
    ls_buffer list;       /* of ls_row_group, by id */
} ls_row_groups;

/* Keeps the groups with the lowest ids: the latest if the plan goes by time alone, and otherwise a
 * random sample. There are at least twice as many as `wanted`, if the data has them. */
ls_status ls_row_groups_find(const ls_examples *keys, const ls_split_plan *plan, uint64_t seed,
                             size_t wanted, ls_row_groups *groups, ls_error *err);

/* Gives the keys in order, one at a time. */
typedef void ls_row_key_visitor(void *context, const ls_row_key *key, size_t row);
ls_status ls_row_keys_visit(const ls_examples *keys, ls_row_key_visitor *visit, void *context,
                            ls_error *err);

/* Rows that are equal in such numbers are a common case, and not copies of one row. */
static inline bool ls_is_common_row(const ls_row_group *group, size_t all_rows)
{
    return group->rows > 1 && 20 * (size_t)group->rows > all_rows;
}

/* The id of the row's group. */
uint64_t ls_row_group_id(const ls_row_groups *groups, const ls_row_key *key, size_t row);

/* A group, in the order in which it is offered. That order goes by where the rows are and not by
 * their hashes, so that it is the same for every spelling of them. */
typedef struct ls_candidate {
    uint64_t id;
    double time;
    uint32_t stratum_rows, stratum; /* the rarest class comes first, and then the earliest */
    uint32_t turn, rows;
} ls_candidate;

typedef struct ls_candidates {
    ls_candidate *list; /* the caller's, with room for every group */
    size_t count, rows, strata;
} ls_candidates;

/* By class, and then the latest first or else at random. Common rows are left out. It leaves the
 * groups out of order. */
void ls_list_candidates(const ls_row_groups *found, size_t all_rows, ls_candidates *in);

/* Of two rows or more, it is at least one, and never all. */
size_t ls_rows_to_hold(size_t rows, double fraction);

/* Holds out about so many rows, in whole groups, but none if all the rows are one. The groups are
 * of no use afterwards. */
ls_status ls_split_draw(const ls_examples *keys, ls_row_groups *groups, size_t wanted,
                        ls_split *split, ls_error *err);

#endif
