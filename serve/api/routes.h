/* Finds a request's handler and its model, and runs the one on the other. */
#ifndef SERVE_API_ROUTES_H
#define SERVE_API_ROUTES_H

#include "api/exchange.h"

typedef enum route_kind {
    ROUTE_OPEN,  /* a GET that needs no token, and is answered even under overload */
    ROUTE_READS, /* any other GET */
    ROUTE_SCORES /* a POST */
} route_kind;

typedef struct route {
    const char *start, *end; /* of its path; a model's name comes between, if there is an end */
    const char *label;       /* in the metrics */
    route_kind kind;
    handler *answer;
} route;

/* Checks all but the body. If it gives false, the reply is a refusal. */
bool exchange_route(exchange *self, const service *all);

/* After that, on any thread if the route scores. */
void exchange_answer(exchange *self, const service *all, json_reader *json);

/* Makes the reply an error, in the form that both protocols have. */
void exchange_refuse(exchange *self, http_status status, const char *message);

void exchange_release(exchange *self);

#endif
