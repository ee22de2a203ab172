/* Holds the items' vectors, and searches them for a batch of users at a time. */
#ifndef LS_SCORE_RETRIEVAL_RECOMMENDING_H
#define LS_SCORE_RETRIEVAL_RECOMMENDING_H

#include "lockstep/recommendations.h"
#include "score/retrieval/best_items.h"
#include "score/score.h"

/* All is borrowed. */
typedef struct ls_recommend_request {
    ls_scorer scorer; /* of one process */
    json_t *description;
    const ls_data *users, *items, *excluded; /* the last may be NULL */
} ls_recommend_request;

/* One user's picks, with the scores that a caller sees. There may be none. */
typedef struct ls_user_picks {
    const ls_entities *sides[2];
    const ls_entity *user;
    const ls_pick *picks;
    size_t count;
} ls_user_picks;

/* Hears of each user in order, on the caller's thread. */
typedef ls_status ls_picks_visitor(void *context, const ls_user_picks *found, ls_error *err);

/* Fills `items`, which start as {0} and are the caller's to release, and gives the report of
 * lockstep/recommendations.h. */
ls_status ls_recommend_each(const ls_recommend_request *how, ls_picks_visitor *visit, void *context,
                            ls_entities *items, json_t **report, ls_error *err);

/* As ls_model_recommend and ls_model_write_recommendations. */
ls_status ls_recommend(const ls_recommend_request *how, ls_recommendations **out, ls_error *err);
ls_status ls_recommend_to_csv(const ls_recommend_request *how, ls_csv_target to, json_t **out,
                              ls_error *err);

#endif
