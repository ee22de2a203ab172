/* Everything that a training step needs: the rows, the model, its weights and the loop. */
#ifndef LS_ESTIMATOR_SESSION_H
#define LS_ESTIMATOR_SESSION_H

#include "distribute/loop.h"
#include "estimator/dataset.h"
#include "estimator/dnn.h"
#include "store/safetensors.h"

/* Starts as {0}. */
typedef struct ls_session {
    ls_spec spec;
    json_t *schema; /* how the columns were read; NULL when resuming */

    ls_dataset training, separate_validation;
    ls_row_order order;
    const ls_dataset *validation; /* one of the two above, or NULL */
    ls_rows validation_rows;
    json_t *fingerprints; /* of both data sets */
    uint32_t *split;

    ls_strategy strategy;
    ls_network network;
    ls_weights *weights;
    ls_loop *loop;
} ls_session;

/* Starts from `checkpoint` or, if that is NULL, from initial weights. `validation` may be NULL.
 * Release the session after a failure too. */
ls_status ls_session_open(const ls_settings *given, const ls_data *data, const ls_data *validation,
                          const ls_tensor_file *checkpoint, ls_session *session, ls_error *err);
void ls_session_release(ls_session *session);

#endif
