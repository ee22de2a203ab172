/* How much the loss rises when each column in turn is shuffled, at a cost that grows only linearly
 * with the columns. */
#ifndef LS_SCORE_SHUFFLED_LOSSES_H
#define LS_SCORE_SHUFFLED_LOSSES_H

#include "score/score.h"

/* Fills `rises`, which is by key, with the means over so many seeded shuffles. The weights of ids
 * move with their ids, so a key that has only those is left alone, and is not `shuffled`. */
ls_status ls_measure_shuffles(ls_scorer scorer, ls_table *table, size_t rounds, double *rises,
                              bool *shuffled, ls_error *err);

/* What one row of the table costs in each round, in rows that are scored in the usual way. */
ls_status ls_cost_of_shuffles(const ls_spec *spec, double *out, ls_error *err);

#endif
