#include "http/lingering.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/common.h"

enum { LINGER_SECONDS = 2, BYTES_AT_A_TIME = 1 << 16 };

static void finish(lingerer *self)
{
    const int socket = event_get_fd(self->readable);
    event_free(self->readable);
    (void)close(socket);
    self->readable = NULL;
}

static void discard(evutil_socket_t socket, short what, void *context)
{
    lingerer *self = context;
    char bytes[BYTES_AT_A_TIME];
    const ssize_t count = what & EV_READ ? recv(socket, bytes, sizeof bytes, MSG_DONTWAIT) : 0;
    if (count == 0 || (count < 0 && errno != EAGAIN) || monotonic_time() > self->end) finish(self);
}

void lingering_add(lingering *self, struct event_base *base, int socket)
{
    lingerer *place = self->places;
    while (place < self->places + MOST_LINGERING && place->readable)
        place++;
    const int copy = place < self->places + MOST_LINGERING ? fcntl(socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0) return;
    *place = (lingerer){event_new(base, copy, EV_READ | EV_PERSIST, discard, place),
                        monotonic_time() + LINGER_SECONDS};
    if (!place->readable)
        (void)close(copy);
    else if (event_add(place->readable, &(struct timeval){LINGER_SECONDS}) != 0)
        finish(place);
}

void lingering_release(lingering *self)
{
    for (size_t i = 0; i < MOST_LINGERING; i++)
        if (self->places[i].readable) finish(&self->places[i]);
}
