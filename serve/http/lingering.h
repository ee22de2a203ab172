/* Reads and discards for a moment what a refused client is still sending. Closing on unread bytes
 * resets the connection, and most clients then report a broken pipe and never see the refusal. */
#ifndef SERVE_HTTP_LINGERING_H
#define SERVE_HTTP_LINGERING_H

#include <event2/event.h>

enum { MOST_LINGERING = 32 };

typedef struct lingerer {
    struct event *readable; /* NULL if the place is free */
    double end;
} lingerer;

/* Starts as {0}. */
typedef struct lingering {
    lingerer places[MOST_LINGERING];
} lingering;

/* Takes a copy of a socket that is about to be closed, if there is a place for it. */
void lingering_add(lingering *self, struct event_base *base, int socket);
void lingering_release(lingering *self);

#endif
