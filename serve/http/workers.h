/* The threads that score, so that the event loop stays free for other requests and for probes. */
#ifndef SERVE_HTTP_WORKERS_H
#define SERVE_HTTP_WORKERS_H

#include <event2/http.h>
#include <sys/queue.h>

#include "api/exchange.h"

typedef struct job {
    STAILQ_ENTRY(job) link;
    exchange exchange;
    struct evhttp_request
        *request; /* which the exchange borrows from; for the loop's thread alone */
    double arrived;
} job;

typedef struct workers workers;

/* `finish` gets each job back on the loop's thread, with its reply. */
ls_status workers_start(struct event_base *base, const service *all,
                        void (*finish)(void *context, job *done), void *context, workers **out,
                        ls_error *err);

void workers_submit(workers *self, job *next);

/* Finishes every job first, and refuses those that have not begun. */
void workers_destroy(workers *self);

#endif
