/* What every route that scores does between reading its request and writing its reply. */
#ifndef SERVE_API_SCORING_H
#define SERVE_API_SCORING_H

#include "api/exchange.h"

typedef bool row_reader(batch *to, const void *request);

/* NULL after a refusal. The caller destroys the scores. */
ls_predictions *score_request(const call *self, row_reader *read, const void *request);

#endif
