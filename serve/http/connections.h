/* Holds connections to the limits that libevent's HTTP server lacks: their count, the time that a
 * whole request may take, and the memory of all their bytes together. */
#ifndef SERVE_HTTP_CONNECTIONS_H
#define SERVE_HTTP_CONNECTIONS_H

#include <event2/http.h>
#include <sys/queue.h>

#include "api/exchange.h"
#include "http/lingering.h"
#include "http/tls.h"

/* So many beyond the limit are let in for one request, to be refused or to probe the health. */
enum { SPARE_CONNECTIONS = 64 };

typedef struct connection connection;

/* Starts with its first three members set. */
typedef struct connections {
    const service *service; /* whose metrics hold the counts of connections and bytes */
    struct event_base *base;
    struct evconnlistener *socket; /* NULL once the server drains */
    SSL_CTX *tls;                  /* or NULL */
    LIST_HEAD(connection_list, connection) all;
    buffer by_descriptor;
    size_t surplus; /* of those that are open */
    lingering refused;
} connections;

/* For evhttp_set_bevcb. */
struct bufferevent *connections_accept(struct event_base *base, void *self);

/* Closes the idle ones soon, and ends the loop when none is left. The caller closes the socket. */
void connections_drain(connections *self);

/* After evhttp_free. */
void connections_release(connections *self);

/* NULL if the request's connection has closed. */
connection *connection_of(const connections *self, struct evhttp_request *request);

bool connection_is_surplus(const connection *self);

/* Whether it may hold so many bytes: a few always, and more while --max-buffered is not passed. */
bool connection_has_room(const connection *self, size_t bytes);
#define NO_ROOM "the server has no room for this request now; try again"

/* Its request is whole, so its clock stops until the reply is about to be sent. */
void connection_begin_answer(connection *self);
void connection_begin_reply(connection *self, struct evhttp_request *request, size_t bytes);

#endif
