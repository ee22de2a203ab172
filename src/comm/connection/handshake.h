/* The handshake that authenticates two tasks. Each sends a greeting, the dialler first. Then the
 * dialler sends its proof, and only if that holds does the listener send its own, so an
 * unauthenticated peer learns nothing of the token.
 *
 * This exchange must never change: it is how any two releases tell each other that they differ. */
#ifndef LS_COMM_CONNECTION_HANDSHAKE_H
#define LS_COMM_CONNECTION_HANDSHAKE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lockstep/status.h"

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

typedef struct ls_proof {
    uint8_t bytes[32];
} ls_proof;

/* LOCKSTEP_JOB_TOKEN, which is itself never sent. */
typedef struct ls_token {
    bool given;
    uint8_t key[32];
} ls_token;

/* Fails in a build without libsodium, where nothing below may be called. */
ls_status ls_token_read(ls_token *token, ls_error *err);

void ls_token_nonce(void *nonce, size_t size);

/* Takes the same time wherever they differ. */
bool ls_proofs_match(const ls_proof *a, const ls_proof *b);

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
