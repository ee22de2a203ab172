#include "comm/connection/handshake.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "lockstep/version.h"

/* Raise it when anything after the handshake changes. */
enum { PROTOCOL = 2 };

static const char magic[8] = {'l', 'o', 'c', 'k', 's', 't', 'e', 'p'};

_Static_assert(sizeof(ls_greeting) == 248, "other releases expect this size");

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
    return ls_token_prove(token, &transcript, sizeof transcript);
}

ls_status ls_greetings_agree(const ls_greeting *ours, const ls_greeting *theirs, ls_error *err)
{
    if (ours->protocol == theirs->protocol && strcmp(ours->release, theirs->release) == 0)
        return LS_OK;
    return ls_fail(err, LS_CONFLICT,
                   "%s runs lockstep %s (protocol %u), but %s runs %s (protocol %u); give every "
                   "task the same release",
                   theirs->name, theirs->release, theirs->protocol, ours->name, ours->release,
                   ours->protocol);
}
