/* Takes each whole request from libevent, has it answered, and sends the reply. */
#ifndef SERVE_HTTP_FRONT_H
#define SERVE_HTTP_FRONT_H

#include "http/connections.h"
#include "http/listening.h"
#include "http/request_log.h"
#include "http/workers.h"

/* Starts as {0}, and must not move. */
typedef struct front {
    service *service;
    struct evhttp *http;
    struct evhttp_bound_socket *bound; /* NULL once it drains */
    listening address;
    connections connections;
    request_log log;
    workers *workers;
    json_reader *json; /* for what the loop scores itself */
} front;

/* Listens, though nothing is answered until the loop runs. Close it after a failure too. */
ls_status front_open(front *self, struct event_base *base, service *all, ls_error *err);
void front_close(front *self);

/* Opens the request log and reads the certificate again, as both get rotated. It warns of either
 * that fails, and keeps the old one. */
void front_reopen_files(front *self);

/* Stops listening, and ends the loop once every request that has begun is answered. */
void front_drain(front *self);

#endif
