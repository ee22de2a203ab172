/* The handshake that authenticates two tasks. Each sends a greeting, the dialler first. Then the
 * dialler sends its proof, and only if that holds does the listener send its own, so an
 * unauthenticated peer learns nothing of the token.
 *
 * This exchange must never change: it is how any two releases tell each other that they differ. */
#ifndef LS_COMM_CONNECTION_HANDSHAKE_H
#define LS_COMM_CONNECTION_HANDSHAKE_H

#include "comm/connection/token.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers travel as they lie in memory");

enum { LS_NAME_SIZE = 128, LS_SERVICE_SIZE = 32, LS_RELEASE_SIZE = 32 };

/* Text is terminated, and padded with zeros. */
typedef struct ls_greeting {
    char magic[8];
    uint32_t protocol, has_token;
    uint64_t timeout_ms; /* tells the peer how often to beat */
    char release[LS_RELEASE_SIZE], name[LS_NAME_SIZE], service[LS_SERVICE_SIZE];
    uint8_t nonce[32];
} ls_greeting;

typedef enum ls_side { LS_DIALLER = 1, LS_LISTENER = 2 } ls_side;

/* All but the service and the nonce. The name must fit. */
ls_greeting ls_greeting_of(const char *name, double timeout, const ls_token *token);

/* `own` for one connection. */
ls_greeting ls_greeting_fresh(const ls_greeting *own, const char *service);

/* Whether the first `size` bytes could begin a greeting, or are one if they are all of it. */
bool ls_greeting_is_sound(const ls_greeting *greeting, size_t size);

ls_proof ls_greetings_prove(const ls_token *token, ls_side prover, const ls_greeting *dialler,
                            const ls_greeting *listener);

/* Fails if the releases differ. */
ls_status ls_greetings_agree(const ls_greeting *ours, const ls_greeting *theirs, ls_error *err);

#endif
