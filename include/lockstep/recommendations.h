/* Each user's best items, by a model that was trained as "two-tower". */
#ifndef LOCKSTEP_RECOMMENDATIONS_H
#define LOCKSTEP_RECOMMENDATIONS_H

#include "lockstep/model.h"

typedef struct ls_recommendations ls_recommendations;

/* Scores every distinct user with every distinct item, and keeps the `top` of the model's settings,
 * best first. Of items with one score, the earlier comes first. `excluded` is NULL, or has rows
 * with a user's key and an item's, which are not to be paired. It runs on one process's CPUs. */
LS_API ls_status ls_model_recommend(const ls_model *model, const ls_data *users,
                                    const ls_data *items, const ls_data *excluded,
                                    ls_recommendations **out, ls_error *err);

/* The same as CSV, written while the users are read, as the command `recommend` does. The other
 * arguments are those of ls_model_write_predictions, whose LS_RAW_TEXT is the only option. */
LS_API ls_status ls_model_write_recommendations(const ls_model *model, const ls_data *users,
                                                const ls_data *items, const ls_data *excluded,
                                                unsigned options, FILE *to, const char *name,
                                                ls_report **out, ls_error *err);

LS_API void ls_recommendations_destroy(ls_recommendations *recommendations);

/* Users and items count from 0, among the distinct ones. The score is what predicting would give
 * for the pair, to within rounding: in a binary task, the positive class's probability. */
typedef struct ls_recommendation {
    uint32_t user, rank /* from 1 */, item;
    float score;
} ls_recommendation;

/* All pointers are borrowed. These come user by user, in the order of the data. */
LS_API const ls_recommendation *ls_recommendations_list(const ls_recommendations *recommendations,
                                                        size_t *count);

/* The count of distinct users or items, and the row of the data that each first came in. A `member`
 * out of range gives SIZE_MAX. */
LS_API size_t ls_recommendations_members(const ls_recommendations *recommendations, ls_side side);
LS_API size_t ls_recommendations_row(const ls_recommendations *recommendations, ls_side side,
                                     size_t member);

/* A side's columns: those of its tower and of its key, and any of the setting `keep`, but for
 * arrays. Cells are as the data spelled them. An index out of range gives NULL. */
LS_API const char *ls_recommendations_column(const ls_recommendations *recommendations,
                                             ls_side side, size_t column);
LS_API const char *ls_recommendations_cell(const ls_recommendations *recommendations, ls_side side,
                                           size_t member, size_t column);

/* The counts of `users`, `items`, `recommendations`, `repeated_users` and `repeated_items`, with
 * the `unseen`, `drift` and `warnings` of predictions. */
LS_API const ls_report *ls_recommendations_report(const ls_recommendations *recommendations);

#endif
