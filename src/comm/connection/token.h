/* Proofs that a task holds LOCKSTEP_JOB_TOKEN, which is itself never sent. */
#ifndef LS_COMM_CONNECTION_TOKEN_H
#define LS_COMM_CONNECTION_TOKEN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lockstep/status.h"

typedef struct ls_proof {
    uint8_t bytes[32];
} ls_proof;

typedef struct ls_token {
    bool given;
    uint8_t key[32];
} ls_token;

/* Fails in a build without libsodium, where nothing below may be called. */
ls_status ls_token_read(ls_token *token, ls_error *err);
void ls_token_forget(ls_token *token);

void ls_token_nonce(void *nonce, size_t size);

/* HMAC-SHA256. */
ls_proof ls_token_prove(const ls_token *token, const void *transcript, size_t size);

/* Takes the same time wherever they differ. */
bool ls_proofs_match(const ls_proof *a, const ls_proof *b);

#endif
