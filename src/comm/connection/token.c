#include "comm/connection/token.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

#ifdef LS_HAVE_SODIUM

#include <sodium.h>

ls_status ls_token_read(ls_token *token, ls_error *err)
{
    if (sodium_init() < 0)
        return ls_fail(err, LS_UNSUPPORTED, "libsodium cannot start; it needs /dev/urandom");
    const char *text = getenv("LOCKSTEP_JOB_TOKEN");
    if (!text) text = "";
    token->given = text[0] != '\0';
    (void)crypto_hash_sha256(token->key, (const unsigned char *)text, strlen(text));
    return LS_OK;
}

void ls_token_nonce(void *nonce, size_t size)
{
    randombytes_buf(nonce, size);
}

ls_proof ls_token_prove(const ls_token *token, const void *transcript, size_t size)
{
    ls_proof proof;
    (void)crypto_auth_hmacsha256(proof.bytes, transcript, size, token->key);
    return proof;
}

bool ls_proofs_match(const ls_proof *a, const ls_proof *b)
{
    return crypto_verify_32(a->bytes, b->bytes) == 0;
}

#else

ls_status ls_token_read(ls_token *token, ls_error *err)
{
    (void)token;
    return ls_fail(err, LS_UNSUPPORTED,
                   "this build cannot connect to other tasks, as it has no libsodium; install "
                   "libsodium-dev and libucx-dev, and build lockstep again");
}

void ls_token_nonce(void *nonce, size_t size)
{
    memset(nonce, 0, size);
}

ls_proof ls_token_prove(const ls_token *token, const void *transcript, size_t size)
{
    (void)token, (void)transcript, (void)size;
    return (ls_proof){0};
}

bool ls_proofs_match(const ls_proof *a, const ls_proof *b)
{
    (void)a, (void)b;
    return false;
}

#endif

void ls_token_forget(ls_token *token)
{
    explicit_bzero(token, sizeof *token);
}
