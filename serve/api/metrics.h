/* What /metrics shows, in Prometheus' text format. Only the thread of the event loop touches it. */
#ifndef SERVE_API_METRICS_H
#define SERVE_API_METRICS_H

#include "api/exchange.h"

/* Starts as {0}. */
typedef struct metrics {
    buffer series;
    size_t connections, buffered_bytes, pending_requests;
} metrics;

/* Labels come only from routes and loaded models, so clients cannot add any. */
void metrics_count(metrics *self, const exchange *done, double seconds);
void metrics_release(metrics *self);

#endif
