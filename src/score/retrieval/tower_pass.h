/* Runs one tower over its data, a chunk at a time, and passes over the rows that repeat. */
#ifndef LS_SCORE_RETRIEVAL_TOWER_PASS_H
#define LS_SCORE_RETRIEVAL_TOWER_PASS_H

#include "score/predicting.h"
#include "score/retrieval/entities.h"

typedef struct ls_tower_pass {
    ls_scorer scorer; /* of the whole model */
    json_t *description;
    ls_side side;
    const ls_data *data;
    /* The setting `keep`, less what an earlier pass has taken. Items take those that they have, and
     * users must have the rest. */
    json_t *kept;

    /* Each new one is added to the entities, and then heard of in order, by one thread at a time.
     */
    ls_entities *entities;
    ls_status (*hear)(void *context, const float *vector, ls_error *err);
    void *context;
} ls_tower_pass;

/* An item repeats if its key and kept cells do. A user's other columns count too, as they may be a
 * context, such as the hour. */
ls_status ls_run_tower(ls_tower_pass pass, ls_prediction_summary *summary, ls_error *err);

#endif
