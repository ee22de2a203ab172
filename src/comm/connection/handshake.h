/* Once TLS has authenticated two tasks, each sends a greeting, the dialler first.
 *
 * This exchange must never change: it is how any two releases tell each other that they differ. */
#ifndef LS_COMM_CONNECTION_HANDSHAKE_H
#define LS_COMM_CONNECTION_HANDSHAKE_H

#include <stdint.h>

#include "comm/connection/tls.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers travel as they lie in memory");

enum { LS_NAME_SIZE = 128, LS_SERVICE_SIZE = 32, LS_RELEASE_SIZE = 32 };

/* Text is terminated, and padded with zeros. */
typedef struct ls_greeting {
    uint64_t protocol;
    uint64_t timeout_ms; /* tells the peer how often to beat */
    char release[LS_RELEASE_SIZE], name[LS_NAME_SIZE], service[LS_SERVICE_SIZE];
} ls_greeting;

/* All but the service. The name must fit. */
ls_greeting ls_greeting_of(const char *name, double timeout);

/* Sends `own` for this service, and gives what it sent. */
ls_greeting ls_greeting_send(ls_tls *tls, const ls_greeting *own, const char *service);

/* Reads on from the `heard` bytes that have come, and is true once it has them all. */
bool ls_greeting_read(ls_tls *tls, ls_greeting *greeting, size_t *heard);

bool ls_greeting_is_sound(const ls_greeting *greeting);

/* Fails if the releases differ. */
ls_status ls_greetings_agree(const ls_greeting *ours, const ls_greeting *theirs, ls_error *err);

#endif
