#include "comm/connection/handshake.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "lockstep/version.h"

/* Raise it when anything after the handshake changes. */
enum { PROTOCOL = 3 };

static const char magic[8] = {'l', 'o', 'c', 'k', 's', 't', 'e', 'p'};

_Static_assert(sizeof(ls_greeting) == 248, "other releases expect this size");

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

static ls_proof hmac(const ls_token *token, const void *transcript, size_t size)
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

static ls_proof hmac(const ls_token *token, const void *transcript, size_t size)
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

ls_greeting ls_greeting_of(const char *name, double timeout, const ls_token *token)
{
    ls_greeting greeting = {.protocol = PROTOCOL,
                            .has_token = token->given,
                            .timeout_ms = (uint64_t)(1e3 * fmin(timeout, 1e9))};
    memcpy(greeting.magic, magic, sizeof magic);
    (void)snprintf(greeting.release, sizeof greeting.release, "%s", ls_version());
    (void)snprintf(greeting.name, sizeof greeting.name, "%s", name);
    return greeting;
}

ls_greeting ls_greeting_fresh(const ls_greeting *own, const char *service)
{
    ls_greeting greeting = *own;
    (void)snprintf(greeting.service, sizeof greeting.service, "%s", service);
    ls_token_nonce(greeting.nonce, sizeof greeting.nonce);
    return greeting;
}

static bool is_plain_text(const char *text, size_t size)
{
    const size_t length = strnlen(text, size);
    for (size_t at = 0; at < length; at++)
        if ((unsigned char)text[at] < ' ' || text[at] == 0x7f) return false;
    return length > 0 && length < size;
}

bool ls_greeting_is_sound(const ls_greeting *greeting, size_t size)
{
    if (memcmp(greeting->magic, magic, ls_min(size, sizeof magic)) != 0) return false;
    return size < sizeof *greeting || (is_plain_text(greeting->release, LS_RELEASE_SIZE) &&
                                       is_plain_text(greeting->name, LS_NAME_SIZE) &&
                                       is_plain_text(greeting->service, LS_SERVICE_SIZE));
}

ls_proof ls_greetings_prove(const ls_token *token, ls_side prover, const ls_greeting *dialler,
                            const ls_greeting *listener)
{
    /* With the side in it, a proof cannot be played back to the task that made it. */
    const struct {
        uint64_t prover;
        ls_greeting dialler, listener;
    } transcript = {prover, *dialler, *listener};
    return hmac(token, &transcript, sizeof transcript);
}

ls_status ls_greetings_agree(const ls_greeting *ours, const ls_greeting *theirs, ls_error *err)
{
    if (ours->protocol == theirs->protocol && strcmp(ours->release, theirs->release) == 0)
        return LS_OK;
    return ls_fail(err, LS_CONFLICT,
                   "{peer:%s} runs lockstep %s (protocol %u), but {peer:%s} runs %s (protocol %u); "
                   "give every task the same release",
                   theirs->name, theirs->release, theirs->protocol, ours->name, ours->release,
                   ours->protocol);
}
